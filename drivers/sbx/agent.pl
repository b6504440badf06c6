# Prints "reached" if an ssh-agent answers at any of the places where sbx forwards one.
use strict;
use IO::Socket::IP;
use IO::Socket::UNIX;

$SIG{PIPE} = 'IGNORE';
$SIG{ALRM} = sub { die };
my %places = map { $_ => 1 } grep { $_ } '/run/ssh-agent.sock', @ENV{qw(SSH_AUTH_SOCK SSH_AUTH_SOCK_GATEWAY)};
for my $place (keys %places) {
	alarm 2;
	my $answer = eval {
		my $agent = $place =~ m{^/} ? IO::Socket::UNIX->new($place) : IO::Socket::IP->new($place);
		# It is asked for its keys. An agent answers with a list, or with a failure.
		syswrite $agent, pack 'N C', 1, 11;
		read $agent, my $start, 5;
		$start;
	};
	print 'reached' and exit if $answer =~ /^\0...[\x0c\x05]/s;
}
