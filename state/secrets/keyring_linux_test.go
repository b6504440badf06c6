package secrets

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/zalando/go-keyring"

	"acq/spec"
)

// busConfig has no service folders, so the bus starts nothing by itself.
const busConfig = `<busconfig><type>session</type><listen>unix:path=SOCKET</listen>
<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`

// A desktop is a session bus of the test's own, which the whole process uses until the test ends.
type desktop struct {
	fixture
	home, address string
	bus           *dbus.Conn
}

func newDesktop(t *testing.T) desktop {
	for _, program := range []string{"dbus-run-session", "gnome-keyring-daemon"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
			t.Skip(err)
		}
	}
	d := desktop{fixture: newFixture(t), home: t.TempDir()}
	config := filepath.Join(d.home, "bus.conf")
	d.must(os.WriteFile(config, []byte(strings.Replace(busConfig, "SOCKET", filepath.Join(d.home, "bus"), 1)), 0o600))
	session := exec.Command("dbus-run-session", "--config-file", config, "--", "sh", "-c", `echo "$DBUS_SESSION_BUS_ADDRESS"; cat`)
	input, err := session.StdinPipe()
	d.must(err)
	output, err := session.StdoutPipe()
	d.must(err)
	d.must(session.Start())
	t.Cleanup(func() {
		input.Close()
		d.must(session.Wait())
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	d.must(err)
	d.address = strings.TrimSpace(line)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", d.address)
	d.bus, err = dbus.SessionBus()
	d.must(err)
	t.Cleanup(func() { d.bus.Close() })
	return d
}

func (d desktop) store() *Store { return d.open("DBUS_SESSION_BUS_ADDRESS=" + d.address) }

// startKeyring returns once an unlocked Secret Service is on the bus.
func (d desktop) startKeyring() *os.Process {
	daemon := exec.Command("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	daemon.Env = []string{"HOME=" + d.home, "XDG_RUNTIME_DIR=" + d.home, "DBUS_SESSION_BUS_ADDRESS=" + d.address}
	daemon.Stdin = strings.NewReader("password")
	d.must(daemon.Start())
	d.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
	})
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := keyring.Set("ready", "ready", "ready")
		if err == nil {
			return daemon.Process
		}
		if time.Since(start) > 30*time.Second {
			d.Fatalf("the keyring did not start: %v", err)
		}
	}
}

func TestKeyring(t *testing.T) {
	d := newDesktop(t)
	d.startKeyring()
	first := d.set(d.store(), dev, "a", "first")
	second := d.set(d.store(), dev, "a", token)
	if value, err := keyring.Get(keyringService, second.Revision); err != nil || value != token || second.Source != Keyring {
		t.Errorf("the keyring has %q, %v for %v", value, err, second)
	}
	d.expect(d.store(), dev, "a", token)
	d.holdsNoValue()

	_, err := d.read(d.open(), dev, "a")
	d.fails(err, "no D-Bus")
	if entry := d.set(d.open("DBUS_SESSION_BUS_ADDRESS="+d.address, "ACQ_KEYRING=off"), dev, "b", token); entry.Source != File {
		t.Errorf("with the keyring off, got %v", entry)
	}

	_, err = d.store().Remove(t.Context(), dev, "a")
	d.must(err)
	for _, entry := range []Entry{first, second} {
		_, err := keyring.Get(keyringService, entry.Revision)
		d.fails(err, keyring.ErrNotFound.Error())
	}

	d.must(keyring.Delete(keyringService, d.set(d.store(), dev, "c", token).Revision))
	_, err = d.read(d.store(), dev, "c")
	d.fails(err, "store it again")
}

func TestBusWithNoKeyring(t *testing.T) {
	d := newDesktop(t)
	if entry := d.set(d.store(), dev, "a", token); entry.Source != File {
		t.Errorf("got %v", entry)
	}
	d.expect(d.store(), dev, "a", token)
}

func TestBusThatIsGone(t *testing.T) {
	f := newFixture(t)
	address := "unix:path=" + filepath.Join(f.dir, "gone")
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
	if entry := f.set(f.open("DBUS_SESSION_BUS_ADDRESS="+address), dev, "a", token); entry.Source != File {
		t.Errorf("got %v", entry)
	}
}

// refusesAll checks that every use of the keyring gives a message, and that the secret still counts as set.
func (d desktop) refusesAll(s *Store, want string) {
	d.Helper()
	_, err := d.read(s, dev, "a")
	d.fails(err, want)
	_, err = s.Set(d.Context(), dev, "a", Binding{}, spec.NewSecretValue(token+"2"))
	d.fails(err, want)
	_, err = s.Remove(d.Context(), dev, "a")
	d.fails(err, want)
	if entry, found, err := s.Lookup(dev, "a"); !found || err != nil || entry.Source != Keyring {
		d.Errorf("Lookup gave %v, %v, %v", entry, found, err)
	}
}

func TestLockedKeyring(t *testing.T) {
	d := newDesktop(t)
	d.startKeyring()
	d.set(d.store(), dev, "a", token)
	service := d.bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets")
	d.must(service.Call("org.freedesktop.Secret.Service.Lock", 0, []dbus.ObjectPath{"/org/freedesktop/secrets/collection/login"}).Err)
	d.refusesAll(d.store(), "unlock it")
}

func TestHungKeyring(t *testing.T) {
	d := newDesktop(t)
	daemon := d.startKeyring()
	entry := d.set(d.store(), dev, "a", token)
	d.must(daemon.Signal(syscall.SIGSTOP))
	s := d.store()
	s.vaults[Keyring].(*keyringVault).patience = 200 * time.Millisecond
	d.refusesAll(s, "did not answer")

	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(20*time.Millisecond, cancel)
	_, err := d.store().Value(ctx, entry)
	d.fails(err, "canceled")

	d.must(daemon.Signal(syscall.SIGCONT))
	d.expect(d.store(), dev, "a", token)
}
