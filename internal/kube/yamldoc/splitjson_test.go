package yamldoc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func FuzzSplitterAgreesWithEncodingJSON(f *testing.F) {
	f.Add([]byte(`{"a": "\\\"]", "b": [1, {"items": []}]}`))
	f.Add([]byte(" {\n\t\"kind\": \"Pod\"\n} "))
	f.Fuzz(func(t *testing.T, item []byte) {
		var want bytes.Buffer
		if json.Compact(&want, item) != nil {
			return
		}
		list := fmt.Sprintf(`{"kind": "List", "items": [%s, %[1]s]}`, item)
		var got []JSONObject
		err := NewJSONSplitter(bufio.NewReaderSize(strings.NewReader(list), 16)).Each(func(o JSONObject) { got = append(got, o) })
		if err != nil || len(got) != 2 || !bytes.Equal(got[1].Data, want.Bytes()) {
			t.Fatalf("got %+v, %v", got, err)
		}
		if text := list[got[1].item.start:got[1].item.end]; text != string(bytes.TrimSpace(item)) {
			t.Errorf("the second item is said to be %q", text)
		}
	})
}

func TestAnObjectOfManyMembersIsBoundedToo(t *testing.T) {
	member := `"key":"` + strings.Repeat("v", 1<<20) + `",`
	object := "{" + strings.Repeat(member, MaxSize>>20+1) + `"last":0}`
	err := NewJSONSplitter(bufio.NewReader(strings.NewReader(object))).Each(func(JSONObject) {})
	if !errors.Is(err, errObjectTooLarge) {
		t.Errorf("err = %v", err)
	}
}
