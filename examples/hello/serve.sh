#!/bin/sh
# serve PORT DIR: answers every request with DIR/index.html, on the guest's loopback only.
# It uses Perl because git depends on that, so the host has it.
exec perl -MIO::Socket::INET -e '
  my ($port, $dir) = @ARGV;
  my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 64, ReuseAddr => 1) or die "port $port: $!\n";
  ($|, $SIG{PIPE}, $SIG{CHLD}) = (1, "IGNORE", "IGNORE");
  print "serving $dir on port $port\n";
  while (my $client = $server->accept) {
    next if fork;
    print scalar <$client>;
    while (<$client>) { last unless /\S/ }
    open my $page, "<", "$dir/index.html" or print $client "HTTP/1.0 404 Not Found\r\n\r\n" and exit;
    print $client "HTTP/1.0 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n", <$page>;
    exit;
  }' "$@"
