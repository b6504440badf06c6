secret "api" {
  env   = "API_TOKEN"
  hosts = ["api.example.org"]
}
kit "tool" {
  file "/home/agent/config" {
    content = "from the kit\n"
  }
  install {
    command = ["sh", "-c", "echo installed >>/home/agent/log"]
  }
  startup {
    command    = ["sleep", "1000"]
    background = true
  }
}
sandbox "box" {
  kits    = [kit.tool]
  secrets = [secret.api]
  keep    = ["/home/agent/note"]
  port "web" {
    guest = 80
  }
  volume "/data" {}
}
