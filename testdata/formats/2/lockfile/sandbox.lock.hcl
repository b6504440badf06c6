# Written by acq. Commit this file, and change it with `acq lock`.

format_version = 2

kit "git+https://example.org/kits.git#ref=v2&dir=node" {
  commit = "0123456789012345678901234567890123456789"
  hash   = "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="
}

image "localhost/built:1" {
  unpinned = true
}

image "registry.example.org/team/agent:2" {
  digest = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
}

tier "balanced" {
  hosts = [
    "*.example.org:443",
  ]
}
