# A sandbox that calls one HTTPS API with a key that it never holds, reaches
# nothing else, and signs commits with a key that stays in your ssh-agent.
#
#   acq secret set -g api      # a GitHub token, for the default host
#   acq apply
#   acq exec client -- call-api /user
#   acq exec client -- signed-commit "Try it"

variable "api_host" {
  type    = string
  default = "api.github.com"
}

variable "api_is_private" {
  description = "Whether the host resolves to a private address"
  type        = bool
  default     = false
}

secret "api" {
  env   = "API_TOKEN"
  hosts = [var.api_host]
}

kit "client" {
  env = { API_HOST = var.api_host }

  file "/usr/local/bin/call-api" {
    mode    = "0755"
    content = <<-SH
      #!/bin/sh
      exec curl --fail --silent --show-error -H "Authorization: Bearer $API_TOKEN" "https://$API_HOST$1"
    SH
  }
  file "/usr/local/bin/signed-commit" {
    mode    = "0755"
    content = <<-SH
      #!/bin/sh
      set -e
      git init --quiet ~/demo
      cd ~/demo
      key=$(ssh-add -L)
      key=$(echo "$key" | head -n 1)
      echo "* $key" >~/signers
      git -c gpg.format=ssh -c user.signingKey="key::$key" commit --quiet --allow-empty --gpg-sign -m "$1"
      git -c gpg.ssh.allowedSignersFile=~/signers verify-commit HEAD
    SH
  }
}

sandbox "client" {
  tier          = "strict"
  allow_private = var.api_is_private ? [var.api_host] : []
  kits          = [kit.client]
  secrets       = [secret.api]
  ssh_agent     = true

  # Read-only, and here so that git in the sandbox has this checkout's identity.
  workspace {
    path = "."
    mode = "ro"
  }
}
