package spec

// HostImage is the host's own system, which no registry has.
const HostImage = "host"
