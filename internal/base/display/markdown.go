package display

import "strings"

// Fence returns a code block that the lines cannot end.
func Fence(language string, lines []string) string {
	text := strings.Join(lines, "\n")
	ticks := Backticks(text, 3)
	return ticks + language + "\n" + text + "\n" + ticks + "\n"
}

// Backticks returns a run that is longer than any in the text.
func Backticks(text string, atLeast int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		atLeast = max(atLeast, run+1)
	}
	return strings.Repeat("`", atLeast)
}
