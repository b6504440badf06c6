package registry_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"acq/spec/registry"
)

func TestATokenDoesNotFollowARedirect(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "got "+r.Header.Get("Authorization"))
	}))
	defer other.Close()
	first := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer first.Close()
	request, _ := http.NewRequest(http.MethodGet, first.URL, nil)
	request.Header.Set("Authorization", "Bearer token")
	response, err := registry.Client(nil, nil).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "got " {
		t.Errorf("the other server %s", body)
	}
}
