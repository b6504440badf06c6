schemaVersion: hybrid/v1
kind: mixin
name: web
displayName: Web server
description: Serves a page
caps:
  network:
    tier: strict
    allow:
      - example.org
      - cdn.example.org:8443
files:
  - path: /usr/local/bin/serve
    mode: "0755"
    source: files/serve.sh
    phase: initFiles
  - path: /etc/motd
    mode: "0644"
    content: |
      héllo
commands:
  - phase: startup
    command: [serve, 8080]
    background: true
  - phase: initFiles
    user: "0"
    command: &touch [touch, /tmp/x]
  - phase: install
    description: Once
    command: *touch
environment:
  PORT: 8080
  DEBUG: "no"
publishedPorts:
  - guest: 8080
    host: 18080
    name: http
    protocol: tcp
volumes:
  - path: /data
    size: 1g
  - path: /scratch
    size: 64m
    type: tmpfs
agentContext: Use serve.
backend_shortcuts:
  sbx: {}
  msb:
    trust_host_cas: true
provenance:
  repo: example/kits
  kit_names: [web]
