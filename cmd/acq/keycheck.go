package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"acq/apply"
	"acq/drivers"
	"acq/drivers/gateway/policy"
	"acq/drivers/gateway/upstream"
	"acq/drivers/inguest"
	"acq/kits"
	"acq/kits/program"
	"acq/spec"
	"acq/state/record"
)

const skipKeyCheck = "--no-key-check starts the agent anyway"

// checkedProviders leaves out those whose key --secret has withheld.
func checkedProviders(r *record.Sandbox) []kits.Provider {
	return slices.DeleteFunc(r.Instance.Setup.Providers(), func(p kits.Provider) bool {
		_, given := r.Instance.Machine.KeyOf(p)
		return !given && r.Flags != nil && slices.Contains(r.Flags.Typed, "secret")
	})
}

// checkedSession is [app.sessionIn] for a command that starts only if each provider takes its key.
func (a *app) checkedSession(ctx context.Context, engine *apply.Engine, r *record.Sandbox, argv []string, flags *sessionFlags) error {
	providers := checkedProviders(r)
	for _, p := range providers {
		if key, _ := r.Instance.Machine.KeyOf(p); r.Instance.Secrets.Revisions[key.Name] == "" {
			return fmt.Errorf("the provider %s has no key: %s\n%s", p.ID, spec.KeyAdvice(p), skipKeyCheck)
		}
	}
	note := "/tmp/.acq-key-check-" + rand.Text()
	err := a.sessionIn(ctx, engine, r.Project, r.Name, program.CheckKeys(providers, note, argv), flags)
	if !errors.Is(err, exitStatus(program.KeyCheckFailed)) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	output := &inguest.Bounded{Limit: 200}
	// Without a note, that status was the agent's own.
	_, _ = engine.Exec(ctx, r.Project, r.Name, drivers.Command{Argv: program.TakeKeyFailure(note), User: kits.Root, Dir: "/", Stdout: output})
	failure, found := program.ReadKeyFailure(output.String())
	at := slices.IndexFunc(providers, func(p kits.Provider) bool { return p.ID == failure.Provider })
	if !found || at < 0 {
		return err
	}
	return fmt.Errorf("the key check of %s failed: %w\n%s", failure.Provider, a.explainKeyFailure(ctx, r.Instance, providers[at], failure), skipKeyCheck)
}

func (a *app) explainKeyFailure(ctx context.Context, instance *record.Instance, p kits.Provider, failure program.KeyFailure) error {
	const curlDNS, curlHandshake, curlUntrusted, curlNoRoots = 6, 35, 60, 77
	if key, _ := instance.Machine.KeyOf(p); failure.HTTP == http.StatusUnauthorized || failure.HTTP == http.StatusForbidden {
		return fmt.Errorf("rejected key: %s answered %d; store another with `acq secret set -g %s`, or with the sandbox's name for -g if it has its own", p.Host, failure.HTTP, key.Name)
	} else if failure.HTTP != 0 {
		return fmt.Errorf("%s answered %d, and not with its models; the kit's modelsUrl may be out of date", p.ModelsURL, failure.HTTP)
	}
	if err := retrace(ctx, upstream.New(a.environ), instance, upstream.Target{Host: p.Host.Target(), Port: p.Host.Port()}); err != nil {
		return err
	}
	switch failure.Curl {
	case curlDNS:
		return fmt.Errorf("DNS: this machine resolves %s, and the sandbox does not; `acq restart` gives it the present network", p.Host.Target())
	case curlHandshake, curlUntrusted, curlNoRoots:
		return fmt.Errorf("TLS: this machine trusts %s, and the sandbox's curl does not (status %d); look for a kit or an image that sets its own CAs", p.Host, failure.Curl)
	}
	return fmt.Errorf("connection: this machine reaches %s, and the sandbox got no answer (curl's status is %d); the backend's own policy may deny it", p.Host, failure.Curl)
}

// retrace takes a guest's way to a host, and names the stage that fails. To a guest these look alike, and only one driver logs them.
// It connects only where the guest may, and sends no request.
func retrace(ctx context.Context, network *upstream.Network, instance *record.Instance, target upstream.Target) error {
	route, err := network.Route(target)
	if err != nil {
		return fmt.Errorf("DNS: %s does not resolve on this machine (%w); check its network, and any VPN that the provider needs", target.Host, err)
	}
	var denial string
	route.Addrs = slices.DeleteFunc(route.Addrs, func(addr netip.Addr) bool {
		decision := policy.CheckAnswer(instance.Machine.Network, instance.Tunnel, target.Host, target.Port, addr)
		if !decision.Allowed {
			denial = decision.Reason
		}
		return !decision.Allowed
	})
	if denial != "" && (len(route.Addrs) == 0 || route.Proxy != nil) {
		return fmt.Errorf("policy: the sandbox is denied %s: %s", target, denial)
	}
	conn, err := network.Dial(ctx, route)
	if err != nil {
		return fmt.Errorf("connection: this machine cannot reach %s: %w", target, err)
	}
	defer conn.Close()
	if err := tls.Client(conn, &tls.Config{ServerName: target.Host, RootCAs: network.Roots()}).HandshakeContext(ctx); err != nil {
		return fmt.Errorf("TLS: this machine has no trusted connection to %s (%w); if a proxy inspects TLS here, add its CA to the host's trust store", target, err)
	}
	return nil
}
