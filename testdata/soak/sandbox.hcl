variable "text" {}
variable "cover" {
  type = bool
}

kit "tool" {
  file "/home/agent/.claude/kit" {
    content = var.text
  }
  install {
    command = ["touch", "/opt/installed"]
  }
  startup {
    command    = ["sleep", "100000"]
    background = true
  }
}

kit "cover" {
  volume "/home/agent/notes" {
    size = "256M"
  }
}

sandbox "box" {
  tier   = "strict"
  memory = "512M"
  kits   = var.cover ? [kit.tool, kit.cover] : [kit.tool]
  keep   = ["/home/agent/notes/kept"]

  workspace {
    mode = "clone"
  }
  volume "/data" {
    size = "256M"
  }
  port "web" {
    guest = 8080
  }
}
