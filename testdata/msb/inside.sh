#!/bin/sh
# Runs the job on the throwaway host. msb needs a default route to give a guest a network; this one leads back here.
ip link set lo up
ip address add 10.99.0.1/32 dev lo
# A documentation address, which msb's rules take for public, though its resolver does not.
ip address add 203.0.113.1/32 dev lo
ip route add default dev lo src 10.99.0.1
cd /job || exit
exec env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin sh .command
