package inject_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func TestEachSettingOfTheRecordIsAFieldOfConfig(t *testing.T) {
	for _, setting := range reflect.VisibleFields(reflect.TypeFor[wiring.Settings]()) {
		field, ok := reflect.TypeFor[inject.Config]().FieldByName(setting.Name)
		if !slices.Contains([]string{"Source", "Others", "OtherPins"}, setting.Name) && (!ok || !field.Type.ConvertibleTo(setting.Type)) {
			t.Errorf("nothing in Config fills %s", setting.Name)
		}
	}
}
