package secrets

import (
	"slices"
	"strings"

	"github.com/godbus/dbus/v5"
	service "github.com/zalando/go-keyring/secret_service"
)

// bashAttribute is the only one that the bash tool's items have, so go-keyring's own Get cannot find them.
const (
	bashAttribute = "acq_key"
	serviceName   = "org.freedesktop.secrets"
)

// search looks in every collection, as secret-tool does.
func search(attributes map[string]string) (bus *service.SecretService, items []dbus.ObjectPath, err error) {
	if bus, err = service.NewSecretService(); err != nil {
		return nil, nil, err
	}
	var unlocked, locked []dbus.ObjectPath
	err = bus.Object(serviceName, "/org/freedesktop/secrets").Call("org.freedesktop.Secret.Service.SearchItems", 0, attributes).Store(&unlocked, &locked)
	return bus, slices.Concat(unlocked, locked), err
}

func bashKeys() (string, error) {
	bus, items, err := search(map[string]string{})
	var keys []string
	for _, item := range items {
		var attributes map[string]string
		if bus.Object(serviceName, item).StoreProperty("org.freedesktop.Secret.Item.Attributes", &attributes) == nil {
			keys = append(keys, attributes[bashAttribute])
		}
	}
	return strings.Join(keys, " "), err
}

func bashValue(key string) (string, error) {
	bus, items, err := search(map[string]string{bashAttribute: key})
	if err != nil || len(items) == 0 {
		return "", err
	}
	session, err := bus.OpenSession()
	if err != nil {
		return "", err
	}
	defer bus.Close(session)
	if err := bus.Unlock(items[0]); err != nil {
		return "", err
	}
	secret, err := bus.GetSecret(items[0], session.Path())
	if err != nil {
		return "", err
	}
	return string(secret.Value), nil
}
