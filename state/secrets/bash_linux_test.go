package secrets

import (
	"slices"
	"testing"

	service "github.com/zalando/go-keyring/secret_service"
)

func TestTheBashToolsItemsAreRead(t *testing.T) {
	d := newDesktop(t)
	if keys, err := d.store().BashKeys(t.Context()); len(keys) > 0 || err != nil {
		t.Errorf("with no keyring, got %q, %v", keys, err)
	}
	d.startKeyring()
	bus, err := service.NewSecretService()
	d.must(err)
	session, err := bus.OpenSession()
	d.must(err)
	d.must(bus.CreateItem(bus.GetLoginCollection(), "acq-secret-store", map[string]string{"acq_key": "acq.box.github"}, service.NewSecret(session.Path(), token)))

	if keys, err := d.store().BashKeys(t.Context()); !slices.Equal(keys, []string{"acq.box.github"}) || err != nil {
		t.Errorf("got the keys %q, %v", keys, err)
	}
	if value, _, err := d.store().BashValue(t.Context(), "acq.box.github"); value.Reveal() != token || err != nil {
		t.Errorf("got %q, %v", value.Reveal(), err)
	}
	if _, found, err := d.store().BashValue(t.Context(), "acq.github"); found || err != nil {
		t.Errorf("another key gave %v, %v", found, err)
	}
}
