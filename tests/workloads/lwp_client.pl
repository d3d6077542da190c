# lwp_client.pl URL: fetches URL over and over.
use strict;
use warnings;
use LWP::UserAgent;

my $agent = LWP::UserAgent->new;
$| = 1;
alarm 120;
$agent->get($ARGV[0])->is_success or die "cannot fetch $ARGV[0]";
print "ready\n";
$agent->get($ARGV[0]) while 1; # mark: get
