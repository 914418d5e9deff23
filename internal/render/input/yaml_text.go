package input

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// A byte order mark can follow a newline where files were joined with cat.
var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// toText returns a file as UTF-8 with Unix line ends.
func toText(file string, data []byte, report *Report) string {
	codec := wideEncoding(data)
	if codec == nil && !utf8.Valid(data) {
		codec = charmap.Windows1252
		line := 1 + bytes.Count(data[:firstInvalidUTF8(data)], []byte("\n"))
		report.Warnf(Location{File: file, Line: line}, "this line is not UTF-8, so the file was read as Windows-1252; save it as UTF-8")
	}
	if codec != nil {
		// These decoders replace what they cannot read, and do not fail.
		data, _ = codec.NewDecoder().Bytes(data)
	}
	const dosEndOfFile = "\x1a"
	return lineEnds.Replace(strings.TrimSuffix(strings.TrimPrefix(string(data), "\ufeff"), dosEndOfFile))
}

// wideEncoding detects UTF-16 and UTF-32 as YAML prescribes: by the mark, or by the zeros of an ASCII first character.
func wideEncoding(data []byte) encoding.Encoding {
	if len(data) < 4 {
		data = append(bytes.Clone(data), "    "...)
	}
	switch {
	case data[0] == 0 && data[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case data[2] == 0 && data[3] == 0:
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case data[0] == 0 || (data[0] == 0xfe && data[1] == 0xff):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case data[1] == 0 || (data[0] == 0xff && data[1] == 0xfe):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	default:
		return nil
	}
}

func firstInvalidUTF8(data []byte) int {
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		if r == utf8.RuneError && size == 1 {
			return i
		}
		i += size
	}
	return len(data)
}
