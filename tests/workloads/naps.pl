# Naps for ever, two calls deep.
sub perl_nap {
    select(undef, undef, undef, 0.03);    # mark: nap
}

sub perl_loop {
    perl_nap() while 1;
}

$| = 1;
print "ready\n";
perl_loop();
