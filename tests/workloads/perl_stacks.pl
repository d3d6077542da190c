# Waits in many kinds of place, and prints what `caller` sees at each as JSON.
# usage: perl_stacks.pl ending|open
# In `open` mode each line of input starts a scene, which stays waiting in a process of its own.
use strict;
use warnings;
use utf8;
use feature qw(lexical_subs);
no warnings qw(recursion);
use Config;
use List::Util qw(first);

my $open = $ARGV[0] eq 'open';
my ($yes, $no, $sink) = (1, 0);
$| = 1;

sub json {
    my ($text) = @_;
    $text =~ s/([^ -~]|["\\])/sprintf '\\u%04x', ord $1/ge;
    return qq("$text");
}

# Prints its caller's stack, and returns how long to wait. `caller` names the sub that was called
# at each line; a stack names the one that holds it, and an `eval {}` is no frame.
sub pause {
    my ($scene) = @_;
    my (undef, $file, $line) = caller 0;
    my @frames;
    for (my $level = 1;; $level++) {
        my (undef, $from, $at, $sub, undef, undef, $text, $is_file) = caller $level;
        next if $sub && $sub eq '(eval)' && !defined $text;
        $sub = '(top level)' if !$sub || $is_file;
        push @frames, sprintf '[%s, %s, %d]', json($sub), json($file), $line;
        last if !defined $from;
        ($file, $line) = ($from, $at);
    }
    printf "stack [%s, [%s]]\n", json($scene), join ', ', @frames;
    return $open ? 600 : 0.03;
}

package Shop::Cart {
    sub total { select undef, undef, undef, main::pause('method') }
    sub TIESCALAR { return bless [] }
    sub FETCH { select undef, undef, undef, main::pause('tie') }
}

package Shop::Lock {
    use overload '""' => sub { select undef, undef, undef, main::pause('overload'); '' };
    sub DESTROY { select undef, undef, undef, main::pause('destructor') if $_[0][0] }
}

sub café { select undef, undef, undef, pause('latin') }
sub 待つ { select undef, undef, undef, pause('wide') }

sub lone_statement {
    if ($no) {
        $sink = 1;
    } elsif ($yes) {
        select undef, undef, undef, pause('lone statement');
    }
    return;
}

sub recurse {
    my ($depth, $bottom) = @_;
    for my $once (1) {
        $depth ? recurse($depth - 1, $bottom) : $bottom->();
    }
    return;
}

# An eval in a callback starts one more of the interpreter's loops.
sub callbacks {
    my ($depth) = @_;
    return select undef, undef, undef, pause('callbacks') if !$depth;
    return first { eval { callbacks($depth - 1) } } 1;
}

sub by_waiting { select undef, undef, undef, pause('sort sub'); return 0 }
sub not_taken { return }
sub taken { select undef, undef, undef, pause('branch') }
sub Shop::Cart::not_taken { return }
sub Shop::Cart::taken { select undef, undef, undef, pause('method branch') }
sub another { select undef, undef, undef, pause('calling condition') if $_[0]; return !$_[0] }

my @scenes = (
    sub { Shop::Cart->total },
    sub { café(); 1 },
    sub { 待つ(); 1 },
    sub { lone_statement() },
    sub { callbacks(3) },
    sub { recurse(200, sub { select undef, undef, undef, pause('deep') }) },
    sub { recurse(700, sub { select undef, undef, undef, pause('too deep') }) },
    sub {
        my $captured = 'closure';
        my $closure = sub { select undef, undef, undef, pause($captured) };
        $closure->();
    },
    sub {
        my sub private { select undef, undef, undef, pause('lexical') }
        private();
    },
    sub {
        eval {
            $sink = 2;
            select undef, undef, undef, pause('eval block');
        };
    },
    sub { eval "1;\n select undef, undef, undef, pause('eval string')" },
    sub { require Installed },
    sub { tie my $tied, 'Shop::Cart'; $sink = $tied },
    sub { $sink = '' . bless [], 'Shop::Lock' },
    sub { my $lock = bless [1], 'Shop::Lock'; undef $lock; 1 },
    sub { my @sorted = sort by_waiting 1, 2 },
    sub {
        local $SIG{USR1} = sub { select undef, undef, undef, pause('signal') };
        kill USR1 => $$;
        return;
    },
    # In the rest, `caller` is wrong or leaves something out.
    sub {
        my @sorted = sort {
            $sink = 3; # mark: sort
            select undef, undef, undef, pause('sort block');
        } 1, 2;
    },
    sub {
        if ($no) {
            not_taken();
        } elsif ($yes) {
            taken(); # mark: branch
        }
        return;
    },
    sub {
        if ($no) {
            Shop::Cart->not_taken;
        } elsif ($yes) {
            Shop::Cart->taken; # mark: method-branch
        }
        return;
    },
    sub {
        my $turn = 0;
        while (!$turn || select undef, undef, undef, pause('condition')) { # mark: condition
            $turn++;
            $sink = 4;
        }
    },
    sub {
        my $turn = 0;
        while (another($turn)) { # mark: calling-condition
            $turn++;
            $sink = 5;
        }
    },
    sub {
        tie my $tied, 'Shop::Slow';
        sub Shop::Slow::TIESCALAR { return bless [], 'Shop::Slow' }
        sub Shop::Slow::FETCH { select undef, undef, undef, pause('lone tie') }
        if ($yes) {
            $sink = $tied; # mark: lone-tie
        }
    },
    sub {
        if ($no) {
            twice(1);
        } elsif ($yes) {
            twice(2); # mark: same-callee
        }
        sub twice { select undef, undef, undef, pause('same callee') }
        return;
    },
);

sub in_thread { select undef, undef, undef, pause('thread') }
push @scenes, sub { require threads; threads->create(\&in_thread)->join } if $Config{usethreads};

select undef, undef, undef, 0.2 if !$open; # for offcpu to find Perl, also on a busy machine
print 'ready ', scalar @scenes, "\n";
for my $scene (@scenes) {
    next if $open && defined <STDIN> && fork;
    $scene->();
}
wait;
