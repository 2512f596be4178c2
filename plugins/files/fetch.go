package files

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/delta"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// maxSlurp is the most whose base64 fits in a result.
const maxSlurp = wire.MaxOutput / 2

func planSlurp(_ context.Context, _ *sdk.Task, a spec.Slurp) (sdk.Plan, error) {
	src := string(a.Src)
	content, err := fileops.ReadFile(src, maxSlurp)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = sdk.Fail("File not found: " + src)
	case errors.Is(err, fs.ErrPermission):
		err = sdk.Fail("File is not readable: " + src)
	case errors.Is(err, unix.EISDIR):
		err = sdk.Fail("Source is a directory and must be a file: " + src)
	case errors.Is(err, fileops.ErrTooLarge):
		err = sdk.Fail(err.Error() + "; use fetch, which has no limit")
	case err == nil:
		return sdk.Plan{Values: sdk.NewValues("content", base64.StdEncoding.EncodeToString(content), "source", src, "encoding", "base64")}, nil
	default:
		err = fmt.Errorf("Unable to slurp file: %w", err) //nolint:staticcheck // Playbooks test for these words.
	}
	return sdk.Plan{}, err
}

type fetchArgs struct {
	spec.Fetch
	// Have is the checksum of the copy that the controller has, which then need not be sent.
	Have string `arg:"_have"`
}

// planFetch sends the file as the task's data, unless the controller has it. The result's "unreadable" says why there is neither.
func planFetch(ctx context.Context, t *sdk.Task, a fetchArgs) (sdk.Plan, error) {
	file, info, err := safefile.OpenRegular(string(a.Src))
	if err != nil {
		why := sdk.Message(err)
		if safefile.Missing(err) {
			why = "the remote file does not exist"
		} else if errors.Is(err, unix.EISDIR) {
			why = "remote file is a directory, fetch cannot work on directories"
		}
		return sdk.Plan{Values: sdk.NewValues("unreadable", why)}, nil
	}
	defer file.Close()
	var asked spec.FetchDelta
	if t.Sources() > 0 {
		request, err := sent{t}.list(ctx)
		if err == nil {
			err = json.Unmarshal(request, &asked)
		}
		if err != nil {
			return sdk.Plan{}, err
		}
	}
	if asked.Step == spec.MirrorIndex || asked.Step == spec.MirrorSend {
		return sdk.Plan{}, sendDelta(ctx, t, file, asked)
	}
	if a.Have != "" && mayBeSame(file, info.Size(), asked) {
		if sum, err := checksum(ctx, string(a.Src), "sha1"); err != nil || sum == a.Have {
			return sdk.Plan{Values: sdk.NewValues("checksum", sum, "sent", false)}, err
		}
	}
	if asked.Step != "" && delta.Suits(info.Size()) {
		if sample, err := delta.NewSample(file, info.Size()); err == nil {
			return sdk.Plan{Values: sdk.NewValues("size", info.Size(), "sample", base64.StdEncoding.EncodeToString(sample))}, nil
		}
	}
	var content io.Reader = file
	if info.Size() > pageSize {
		content = io.LimitReader(file, info.Size()) // A log that keeps growing is sent as it was.
	}
	digest, err := filetree.Sum(content, &meter{ctx: ctx, task: t, to: t.Data(), total: info.Size()})
	if err != nil {
		return sdk.Plan{}, err
	}
	return sdk.Plan{Values: sdk.NewValues("checksum", digest.Checksum(), "sent", true)}, nil
}

// mayBeSame reports whether only a checksum can tell the file from the controller's old copy.
func mayBeSame(file io.ReaderAt, size int64, asked spec.FetchDelta) bool {
	if asked.Step == "" || size <= pageSize {
		return true
	}
	return asked.Size == size && !delta.Sample(asked.Sample).Differs(file, size)
}

// sendDelta goes by the size that was sampled, so that a log may go on growing.
func sendDelta(ctx context.Context, t *sdk.Task, file io.Reader, asked spec.FetchDelta) error {
	if !delta.Suits(asked.Size) || !asked.Missing.Fit(asked.Size) {
		return errors.New("the file does not have the ranges that are asked for")
	}
	progress := &meter{ctx: ctx, task: t, to: io.Discard, total: asked.Size}
	content := io.TeeReader(io.LimitReader(file, asked.Size), progress)
	if asked.Step == spec.MirrorIndex {
		index, err := delta.NewIndex(content, asked.Size)
		if err == nil {
			_, err = t.Data().Write(index)
		}
		return err
	}
	stream := bufio.NewWriterSize(t.Data(), wire.ChunkSize)
	digest, err := filetree.Sum(content, asked.Missing.Pick(stream))
	if err != nil {
		return err
	}
	_, _ = stream.Write(digest[:]) // An error shows in Flush.
	return stream.Flush()
}
