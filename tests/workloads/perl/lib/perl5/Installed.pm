# Waits while it is loaded, from a directory that holds installed packages.
package Installed;
select undef, undef, undef, main::pause('require');
1;
