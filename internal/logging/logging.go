// Package logging makes the log of a long-running program.
package logging

import (
	"io"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// New keeps at most perSecond entries of one message, so that a stranger who knocks all day can't fill the disk.
func New(to io.Writer, level zapcore.Level, perSecond int) *zap.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime, encoding.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	core := zapcore.NewCore(zapcore.NewConsoleEncoder(encoding), zapcore.Lock(zapcore.AddSync(to)), level)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, perSecond, 0))
}
