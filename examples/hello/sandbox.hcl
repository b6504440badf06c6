# A web page, served from a sandbox that can reach nothing.

variable "greeting" {
  type    = string
  default = "Hello from a sandbox"
}

kit "site" {
  file "/home/agent/site/index.html" {
    content = "${var.greeting}\n"
  }
  file "/home/agent/serve" {
    source = "./serve.sh"
    mode   = "0755"
  }
  startup {
    command    = ["/home/agent/serve", "8080", "/home/agent/site"]
    background = true
  }
}

sandbox "hello" {
  tier = "strict"
  kits = [kit.site]

  workspace {
    path = "."
    mode = "ro"
  }
  port "web" {
    guest = 8080
  }
}
