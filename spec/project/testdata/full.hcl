required_version = ">= 0.1"

variable "web_port" {
  type    = number
  default = 3000
}

locals {
  site = "${local.home}/site"
  home = "/home/agent"
}

kit "site" {
  env   = { GREETING = "héllo", CI = "0" }
  allow = ["cdn.example.org"]
  startup {
    command    = ["python3", "-m", "http.server", 8080, "-d", local.site]
    background = true
  }
  file "/home/agent/site/index.html" {
    content = <<-EOT
      hello
      there
    EOT
  }
  install {
    command  = ["npm", "ci"]
    user     = "agent"
    workdir  = path.project
    triggers = ["sandbox.lock"]
  }
  volume "/scratch" {
    type = "tmpfs"
  }
}

tier "team" {
  extends = "strict"
  allow   = ["*.example.org", "github.com:22"]
}

secret "gitlab" {}

secret "billing" {
  env      = "BILLING_TOKEN"
  hosts    = ["api.example.org"]
  optional = true
}

sandbox "dev" {
  agent         = "shell"
  driver        = "msb"
  isolation     = "vm"
  image         = "ghcr.io/example/agent:2@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
  cpus          = 2
  memory        = "4G"
  tier          = tier.team
  allow         = ["docs.example.com", "192.0.2.0/24"]
  allow_private = ["git.corp.example"]
  kits          = [kit.site]
  secrets       = [secret.gitlab, secret.billing]
  env           = { CI = "1" }
  ssh_agent     = true
  running       = true
  keep          = ["/home/agent/notes/"]

  workspace {
    path    = "."
    private = ["web/node_modules", "./build/", "build/cache"]
  }
  workspace {
    path = "~/notes"
    mode = "ro"
  }
  port "web" {
    guest = 8080
    host  = var.web_port
  }
  host_port "db" {
    host = 5432
  }
  volume "/var/cache/build" {
    size = "20G"
  }
  socket {
    host  = "~/tool.sock"
    guest = "/home/agent/tool.sock"
  }
  lifecycle {
    prevent_destroy = true
  }
}

moved {
  from = sandbox.main
  to   = sandbox.dev
}
