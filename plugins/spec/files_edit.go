package spec

// TextFile is the file that lineinfile, blockinfile and replace edit.
type TextFile struct {
	Path     Path   `arg:"path,required" alias:"dest,destfile,name" doc:"The file to edit. Through a link, only the content is changed."`
	Encoding string `arg:"encoding" default:"utf-8" doc:"The file's encoding."`
	Safeguards
	FileAttrs
}

// Insertion says whether text should be in a file, and where it goes if it is new.
type Insertion struct {
	State        string `arg:"state" default:"present" choices:"absent,present" doc:"Whether the text should be there."`
	InsertAfter  string `arg:"insertafter" doc:"Insert after the last line that matches this, or at EOF (the default)."`
	InsertBefore string `arg:"insertbefore" doc:"Insert before the last line that matches this, or at BOF."`
	Create       bool   `arg:"create" doc:"Make the file if it is missing."`
}

// LineInFile holds the arguments of lineinfile.
type LineInFile struct {
	TextFile
	Insertion
	Line         *string `arg:"line" alias:"value" doc:"The line."`
	Regexp       *string `arg:"regexp" alias:"regex" doc:"Replace the last line that matches, or remove all that do."`
	SearchString *string `arg:"search_string" doc:"As regexp, but plain text."`
	Backrefs     bool    `arg:"backrefs" doc:"Fill line from the groups of regexp, and add nothing if that matches no line."`
	FirstMatch   bool    `arg:"firstmatch" doc:"Go by the first line that matches, not the last."`
}

// Rules implements Ruled.
func (LineInFile) Rules() Rules {
	return Rules{Exclusive: [][]string{{"insertbefore", "insertafter"}, {"regexp", "search_string"}, {"backrefs", "search_string"}}}
}

// BlockInFile holds the arguments of blockinfile.
type BlockInFile struct {
	TextFile
	Insertion
	Block          string `arg:"block" alias:"content" doc:"The lines between the markers. With none, the block is removed."`
	Marker         string `arg:"marker" default:"# {mark} ANSIBLE MANAGED BLOCK" doc:"The marker lines, in which {mark} tells them apart."`
	MarkerBegin    string `arg:"marker_begin" default:"BEGIN" doc:"{mark} in the first marker."`
	MarkerEnd      string `arg:"marker_end" default:"END" doc:"{mark} in the last marker."`
	PrependNewline bool   `arg:"prepend_newline" doc:"Keep a blank line before the block."`
	AppendNewline  bool   `arg:"append_newline" doc:"Keep a blank line after the block."`
}

// Rules implements Ruled.
func (BlockInFile) Rules() Rules {
	return Rules{Exclusive: [][]string{{"insertbefore", "insertafter"}}}
}

// Replace holds the arguments of replace.
type Replace struct {
	TextFile
	Regexp  string `arg:"regexp,required" doc:"What to replace. ^ and $ match at each line."`
	Replace string `arg:"replace" doc:"The replacement, which may refer to groups."`
	After   string `arg:"after" doc:"Replace only after the first match of this."`
	Before  string `arg:"before" doc:"Replace only before a match of this."`
}

// IniFile holds the arguments of ini_file.
type IniFile struct {
	Path    Path     `arg:"path,required" alias:"dest" doc:"The file to edit."`
	Section *string  `arg:"section" doc:"The section. Without one, the part before the first section."`
	Option  string   `arg:"option" doc:"The option. Without one, the whole section is meant."`
	Value   *string  `arg:"value" doc:"The option's value."`
	Values  []string `arg:"values" doc:"The values of an option that is repeated."`
	State   string   `arg:"state" default:"present" choices:"absent,present" doc:"Whether it should be there."`

	SectionHasValues []IniCondition `arg:"section_has_values" doc:"Among sections of one name, take the first with these: each an option, and perhaps a value or values."`

	Exclusive            bool `arg:"exclusive" default:"true" doc:"Replace or remove the option's other values too."`
	AllowNoValue         bool `arg:"allow_no_value" doc:"Allow an option with no value and no =."`
	NoExtraSpaces        bool `arg:"no_extra_spaces" doc:"Write no spaces around =."`
	IgnoreSpaces         bool `arg:"ignore_spaces" doc:"Leave a line that differs only in the spaces around =."`
	ModifyInactiveOption bool `arg:"modify_inactive_option" default:"true" doc:"Take over a line of the option that is commented out."`
	Create               bool `arg:"create" default:"true" doc:"Make the file if it is missing."`
	Follow               bool `arg:"follow" doc:"Write to where a link at path leads, instead of replacing the link."`
	Backup               bool `arg:"backup" doc:"Keep the old file beside the new, under a name with the time in it."`
	FileAttrs
}

// Rules implements Ruled.
func (IniFile) Rules() Rules { return Rules{Exclusive: [][]string{{"value", "values"}}} }

// IniCondition is an option that a section must have.
type IniCondition struct {
	Option string   `arg:"option,required" doc:"The option."`
	Value  *string  `arg:"value" doc:"The value that it must have."`
	Values []string `arg:"values" doc:"Values of which it must have one."`
}

// Rules implements Ruled.
func (IniCondition) Rules() Rules { return Rules{Exclusive: [][]string{{"value", "values"}}} }
