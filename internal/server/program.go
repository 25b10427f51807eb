package server

import (
	"fmt"
	"os"
	"strings"
)

// programName differs between any two builds that may render differently.
// A version says all, unless the source was not committed. The executable's size and time tell such builds apart.
func programName(version string) (string, error) {
	if strings.HasPrefix(version, "v") && !strings.HasSuffix(version, "+dirty") {
		return version, nil
	}
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find the program's file: %w", err)
	}
	file, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("find the program's file: %w", err)
	}
	return fmt.Sprint(version, " ", file.Size(), " ", file.ModTime().UnixNano()), nil
}
