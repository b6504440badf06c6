schemaVersion: hybrid/v1
kind: mixin
name: acme
displayName: Acme
description: Offers Acme's models
caps:
  network:
    allow: [api.acme.example]
