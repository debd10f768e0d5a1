package objects

import (
	"testing"

	"github.com/trustbundle/installer/internal/wiring/pod"
)

func TestWhatASelectorMatches(t *testing.T) {
	labels := pod.Strings{"app": []byte(`"web"`), "example.com/tier": []byte(`"2"`), "blank": []byte(`""`)}
	for text, want := range map[string]bool{
		"": true, "app": true, "!app": false, "! other": true, "app=web": true, "app == db": false, "app!=db": true, "other!=db": true,
		"blank=": true, "other=": false, "app in (db, web), example.com/tier": true, "app notin (web)": false, "other notin (web)": true,
		"app=web,other": false, "example.com/tier>1": true, "example.com/tier<2": false, "app>1": false,
	} {
		if selector, err := ParseSelector(text); err != nil || selector.matches(labels) != want {
			t.Errorf("%q: want a match: %v; the error is %v", text, want, err)
		}
	}
	for _, text := range []string{"app=web,", "app in (web", "a b", "app=a=b"} {
		if _, err := ParseSelector(text); err == nil {
			t.Errorf("%q is taken", text)
		}
	}
}
