# One static binary: a sandbox runs acq itself as its first process.
export CGO_ENABLED = 0

PREFIX ?= /usr/local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: build install dist test-install test test-msb test-agents test-sbx soak soak-local soak-msb demo lint cross bench bench-msb

build:
	go build -trimpath -ldflags '-s -w' -o bin/acq ./cmd/acq

install: build
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install bin/acq "$(DESTDIR)$(PREFIX)/bin/acq"
	packaging/share.sh bin/acq "$(DESTDIR)$(PREFIX)/share"

dist: build
	packaging/dist.sh dist $(PLATFORMS)

test-install: build
	packaging/test.sh

test:
	go test -timeout 20m ./...
	go test -tags portable ./drivers/gitguard/...

# On real microVMs. MSB=quick runs the part that CI does.
test-msb:
	testdata/msb/test.sh $(MSB)

# Downloads the real agents, and runs them against a model of the test's own. It needs tmux and Node 20.
test-agents:
	go test -tags agents -count 1 -timeout 20m -run RealAgents ./cmd/acq

# Against your own sbx, signed in and with the policy deny-all.
test-sbx:
	go test -tags sbx -count 1 -timeout 60m -parallel 2 ./drivers/sbx ./cmd/acq -run 'TestConformance|TestOnRealSBX'

# Kills acq at random moments. Each run prints its seed; SOAK_SEED=N repeats its choices.
soak: soak-local soak-msb

soak-local:
	SOAK_KILLS=500 go test -C cmd/acq -count 1 -timeout 60m -run '^(TestSoak|TestAFullDisk)$$'

soak-msb:
	testdata/msb/test.sh 'export SOAK_KILLS=20 SOAK_SEED=$(SOAK_SEED); run 0.6.18 cmd/acq OfMicroVMs'

demo: build
	examples/hello/demo.sh "$(CURDIR)/bin/acq"

lint:
	go vet ./... ./testdata/bench/*/
	golangci-lint run ./... ./testdata/bench/*/

cross:
	GOOS=darwin GOARCH=arm64 go build ./...
	GOOS=windows GOARCH=amd64 go build ./...
	GOOS=linux GOARCH=arm64 go build ./...

bench: build
	missed=0; for name in engine network check images keep run; do go run ./testdata/bench/$$name -acq bin/acq || missed=1; done; exit $$missed

bench-msb:
	testdata/msb/test.sh testdata/msb/bench.sh
