package gpu

import (
	"slices"
	"testing"
)

func TestTheLayersOfARunOfCellsGoAsOneTransfer(t *testing.T) {
	ours, other := &Device{}, &Device{}
	var pieces []Piece
	for _, tensor := range []uintptr{1000, 3000, 5000, 2000, 4000, 6000} { // the keys, and then the values
		pieces = append(pieces, Piece{Device: ours, Tensor: tensor, Size: 10}, Piece{Device: other, Size: 7}, Piece{Device: ours, Tensor: tensor, Offset: 50, Size: 20})
	}
	want := []transfer{{1000, 0, 2000, 30, 10, 3}, {1050, 10, 2000, 30, 20, 3}, {2000, 90, 2000, 30, 10, 3}, {2050, 100, 2000, 30, 20, 3}}
	if got, bytes := scatter(0, ours, pieces); !slices.Equal(got, want) || bytes != 180 {
		t.Errorf("got %v of %d bytes", got, bytes)
	}
}
