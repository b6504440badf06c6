# The guest's end of the relay, which runs as root. It needs only what Debian's perl-base has.
# streams.go and command.go describe what it is told. Its arguments are its greeting and the start of a placeholder.
use strict;
use Errno qw(EAGAIN EINTR);
use Fcntl;
use IO::Socket::IP;
use IO::Socket::UNIX;
use POSIX ();
use Socket;

my ($greeting, $placeholder) = @ARGV;
my ($chunk, $window, $agent) = (65536, 16, 1000);
my %streams;

sub put {
	my ($to, $data) = @_;
	while (length $data) {
		my $size = syswrite $to, $data;
		defined $size or $! == EINTR or exit 1;
		substr $data, 0, $size, '';
	}
}

sub frame { my ($kind, $id, $data) = @_; pack 'a N N/a', $kind, $id, $data // '' }

# Takes the whole frames from the start of a buffer.
sub frames {
	my ($buffer, @whole) = @_;
	while (length $$buffer >= 9 && length $$buffer >= (my $size = 9 + unpack 'x5 N', $$buffer)) {
		push @whole, [unpack 'a N N/a', substr $$buffer, 0, $size, ''];
	}
	@whole;
}

# Returns what a file has: nothing at its end, and undef if it has none yet.
sub get {
	my $size = sysread $_[0], my ($data), $chunk;
	defined $size ? $data : $! == EAGAIN || $! == EINTR ? undef : '';
}

# Writes what it can of a queue. Returns how many of its pieces are done with, and whether the reader has gone.
sub offer {
	my ($to, $queue) = @_;
	my $done = 0;
	while (@$queue) {
		my $size = syswrite $to, $queue->[0];
		if (!defined $size) {
			last if $! == EAGAIN || $! == EINTR;
			return ($done + (() = splice @$queue), 1);
		}
		substr $queue->[0], 0, $size, '';
		last if length $queue->[0];
		shift @$queue;
		$done++;
	}
	($done, 0);
}

# Waits for some files, and returns a test for those that can be read.
sub await {
	my ($readers, $writers, $timeout) = @_;
	my ($read, $write) = ('', '');
	vec($read, fileno $_, 1) = 1 for @$readers;
	vec($write, fileno $_, 1) = 1 for @$writers;
	$read = '' if select($read, $write, undef, $timeout) <= 0;
	sub { vec $read, fileno $_[0], 1 };
}

sub resize { my ($terminal, $size) = @_; ioctl $terminal, 0x5414, my $winsize = pack 'S4', split(' ', $size), 0, 0 }

# Returns the command's three files, then ours for its input, then ours for its outputs.
sub plumb {
	my ($merged, $size) = @_;
	if ($size) {
		sysopen my $master, '/dev/ptmx', O_RDWR | O_NOCTTY or die "no terminal: $!\n";
		ioctl $master, 0x40045431, my $unlocked = pack 'i', 0;
		ioctl $master, 0x80045430, my $number = pack 'i', 0;
		sysopen my $terminal, '/dev/pts/' . unpack('i', $number), O_RDWR | O_NOCTTY or die "no terminal: $!\n";
		resize $master, $size;
		return ([($terminal) x 3], $master, 1 => $master);
	}
	pipe my $in, my $to_in and pipe my $from_out, my $out and pipe my $from_err, my $err or die "no pipe: $!\n";
	([$in, $out, $merged ? $out : $err], $to_in, 1 => $from_out, 2 => $from_err);
}

sub start {
	my ($files, $user, $script) = @_;
	# Its files must be its own, or it could not open /dev/stdout.
	chown $agent, -1, @$files if $user eq 'agent';
	pipe my $started, my $starting or die "no pipe: $!\n";
	my $pid = fork // die "no process: $!\n";
	if ($pid) {
		# Only then is there a group to signal.
		close $starting;
		1 until defined get $started;
		return $pid;
	}
	POSIX::setsid;
	POSIX::dup2 fileno $files->[$_], $_ for 0 .. 2;
	ioctl $files->[0], 0x540E, 0 if -t $files->[0];
	$SIG{$_} = 'DEFAULT' for qw(PIPE HUP INT QUIT);
	exec '/bin/sh', '-c', $script or POSIX::_exit 126;
}

# Runs one command for the host, and ends it if the host hangs up.
sub attend {
	my ($host) = @_;
	my ($heard, @orders, @typed, @said) = ('');
	until (@orders = frames \$heard) {
		my $data = get($host) // next;
		length $data or return;
		$heard .= $data;
	}
	($0, my ($user, $merged, $size, $script)) = split /\0/, (shift @orders)->[2], 5;
	my ($files, $input, %outputs) = plumb $merged, $size;
	my $child_ended;
	$SIG{CHLD} = sub { $child_ended = 1 };
	my $pid = start $files, $user, $script;
	undef $files unless $size;
	$_->blocking(0) for $host, $input, values %outputs;
	my $input_ends;
	until (waitpid $pid, POSIX::WNOHANG) {
		for (splice @orders) {
			my ($kind, undef, $data) = @$_;
			push @typed, $data if $kind eq 'd' && $input;
			$input_ends = !$size if $kind eq 'e';
			kill $data, -$pid if $kind eq 's';
			resize $input, $data if $kind eq 'w';
		}
		push @said, (frame 'a') x (offer $input, \@typed)[0] if @typed;
		undef $input if $input_ends && !@typed;
		offer $host, \@said;
		# A signal that comes just before the wait does not end it.
		my $ready = await [$host, @said ? () : values %outputs], [@said ? $host : (), @typed ? $input : ()], $child_ended ? 0 : 0.25;
		$child_ended = 0;
		for my $kind (grep { $ready->($outputs{$_}) } keys %outputs) {
			my $data = get($outputs{$kind}) // next;
			length $data ? push @said, frame $kind, 0, $data : delete $outputs{$kind};
		}
		my $data = get($host) // next;
		if (!length $data) {
			kill HUP => -$pid;
			for (1 .. 20) { last if waitpid $pid, POSIX::WNOHANG; select undef, undef, undef, 0.1 }
			return kill KILL => -$pid;
		}
		$heard .= $data;
		@orders = frames \$heard;
	}
	my $status = $? & 127 ? 128 + ($? & 127) : $? >> 8;
	# What it wrote is in the pipes by now. A job that it has left behind is not waited for.
	for my $kind (keys %outputs) {
		for (my $left = 1 << 20; $left > 0 && length(my $data = get $outputs{$kind});) {
			push @said, frame $kind, 0, $data;
			$left -= length $data;
		}
	}
	$host->blocking(1);
	put $host, join '', @said, frame 'x', 0, $status;
}

my %open = (
	dial => sub {
		for my $address ('127.0.0.1', '::1') {
			return IO::Socket::IP->new(PeerHost => $address, PeerPort => $_[0], GetAddrInfoFlags => 0, Timeout => 1) // next;
		}
		undef;
	},
	listen => sub {
		my ($address) = @_;
		return IO::Socket::IP->new(LocalAddr => $address, GetAddrInfoFlags => 0, Listen => 128, ReuseAddr => 1) if $address !~ m{^/};
		length $address < 108 or die "a socket's path can be 107 bytes\n";
		unlink $address;
		my $socket = IO::Socket::UNIX->new(Local => $address, Listen => 128) // return undef;
		chmod 0600, $address;
		chown $agent, -1, $address;
		$socket;
	},
	accept => sub { shift @{ ($streams{ $_[0] } // {})->{accepted} } },
	run    => sub {
		socketpair my $ours, my $theirs, AF_UNIX, SOCK_STREAM, 0 or return undef;
		return $ours if fork // return undef;
		%streams = ();
		close $ours;
		open STDIN, '<', '/dev/null';
		open $_, '>', '/dev/null' for \*STDOUT, \*STDERR;
		eval { attend $theirs; 1 } or put $theirs, frame 'f', 0, $@;
		exit;
	},
);

sub tell_host { put \*STDOUT, frame @_ }

sub obey {
	my ($kind, $id, $data) = @_;
	if ($kind eq 'o') {
		my ($what, $where) = split / /, $data, 2;
		my $file = eval { $open{$what}->($where) // die "$!\n" } // return tell_host 'f', $id, $@;
		$file->blocking(0);
		setsockopt $file, Socket::IPPROTO_TCP, Socket::TCP_NODELAY, 1;
		$streams{$id} = { file => $file, credit => $window, queue => [], $what eq 'listen' ? (accepted => []) : () };
		return tell_host 'k', $id;
	}
	my $stream = $streams{$id} // return;
	push @{ $stream->{queue} }, $data if $kind eq 'd';
	$stream->{credit}++ if $kind eq 'a';
	$stream->{ending} = 1 if $kind eq 'e';
	return unless $kind eq 'c' && !$stream->{read};
	shutdown $stream->{file}, 0;
	$stream->{read} = 1;
	tell_host 'e', $id;
}

sub carry {
	my ($id, $stream, $readable) = @_;
	if ($stream->{accepted} && $stream->{ending}) {
		close $stream->{file};
		delete $streams{$id};
		return $stream->{read} || tell_host 'e', $id;
	}
	if ($readable && $stream->{accepted}) {
		push @{ $stream->{accepted} }, $stream->{file}->accept // return;
		$stream->{credit}--;
		return tell_host 'd', $id, '+';
	}
	if ($readable && defined(my $data = get $stream->{file})) {
		length $data ? $stream->{credit}-- : ($stream->{read} = 1);
		tell_host length $data ? 'd' : 'e', $id, $data;
	}
	my ($done, $gone) = offer $stream->{file}, $stream->{queue};
	put \*STDOUT, ($gone ? frame 'c', $id : '') . frame('a', $id) x $done;
	return if !$stream->{ending} || @{ $stream->{queue} };
	shutdown $stream->{file}, 1;
	delete $streams{$id} if $stream->{read};
}

$0 = 'acq-relay';
umask 022;
@SIG{qw(PIPE CHLD)} = ('IGNORE') x 2;
# Each command is given those of the secrets that are set by then.
delete @ENV{ grep { index($ENV{$_}, $placeholder) == 0 } keys %ENV };
binmode $_, ':raw' and $_->blocking(1) for \*STDIN, \*STDOUT;
put \*STDOUT, "\n$greeting\n";
for (my $heard = '';;) {
	my $ready = await [\*STDIN, map { $_->{credit} && !$_->{read} ? $_->{file} : () } values %streams],
		[map { @{ $_->{queue} } ? $_->{file} : () } values %streams];
	my %readable = map { $_ => $ready->($streams{$_}{file}) } keys %streams;
	if ($ready->(\*STDIN)) {
		my $data = get(\*STDIN) // next;
		length $data or exit;
		$heard .= $data;
		obey @$_ for frames \$heard;
	}
	carry $_, $streams{$_}, $readable{$_} && !$streams{$_}{read} for keys %streams;
}
