# One static binary: a sandbox runs acq itself as its first process.
export CGO_ENABLED = 0

.PHONY: build test test-msb demo lint cross bench bench-msb

build:
	go build -trimpath -ldflags '-s -w' -o bin/acq ./cmd/acq

test:
	go test -timeout 20m ./...
	go test -tags portable ./drivers/gitguard/...

# On real microVMs. MSB=quick runs the part that CI does.
test-msb:
	testdata/msb/test.sh $(MSB)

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
	go run ./testdata/bench/engine -acq bin/acq
	go run ./testdata/bench/network -acq bin/acq

bench-msb:
	testdata/msb/test.sh testdata/msb/bench.sh
