# The built-in functions that are simplest in jq itself.

# Selection by type.
def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(type | . == "array" or . == "object");
def scalars: select(type | . != "array" and . != "object");
def finites: select(isfinite);
def normals: select(isnormal);
def isfinite: type == "number" and (isinfinite | not);
def toarray: if type == "array" then . else [.] end;

# Generators.
def error(message): message | error;
def range($to): _range(0; $to; 1);
def range($from; $to): _range($from; $to; 1);
def range($from; $to; $by): _range($from; $to; $by);
def recurse(f): def visit: ., (f | visit); visit;
def recurse(f; keep): recurse(f | select(keep));
def recurse: def visit: ., (.[]? | visit); visit;
def recurse_down: recurse;
def repeat(f): def again: f, again; again;
def while(test; step): def go: select(test) | ., (step | go); go;
def until(test; step): def go: if test then . else step | go end; go;
def first(f): limit(1; f);
def last(f): reduce f as $item (null; $item);
def skip($count; f):
  if $count < 0 then error("skip doesn't support negative count")
  else foreach f as $item (0; . + 1; select(. > $count) | $item) end;
def nth($index; f):
  if $index < 0 then error("nth doesn't support negative indices") else first(skip($index; f)) end;
def isempty(f): first((f | false), true);
def any(source; test): first((source | select(test) | true), false);
def all(source; test): first((source | select(test | not) | false), true);
def any(test): any(.[]; test);
def all(test): all(.[]; test);
def any: any(.[]; .);
def all: all(.[]; .);
def IN(candidates): . as $wanted | any(candidates; . == $wanted);
def IN(source; candidates): any(source == candidates; .);

# Arrays and objects.
def first: .[0];
def last: .[-1];
def nth($index): .[$index];
def map(f): [.[] | f];
def map_values(f): .[] |= f;
def add(f): [f] | add;
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);
def with_entries(f): to_entries | map(f) | from_entries;
def sort_by(f): _sort_by(map([f]));
def group_by(f): _group_by(map([f]));
def unique_by(f): group_by(f) | map(.[0]);
def unique: _group_by(map(.)) | map(.[0]);
def min_by(f): _min_by(map([f]));
def max_by(f): _max_by(map([f]));
def min: _min_by(.);
def max: _max_by(.);
def flatten: flatten(infinite);
def index($part): indices($part) | first;
def rindex($part): indices($part) | last;
def indices($part):
  if type == "string" and ($part | type) == "string" then _string_indices($part)
  elif type == "array" then .[$part | toarray]
  else .[$part] end;
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def combinations:
  if length == 0 then [] else .[0][] as $head | [$head] + (.[1:] | combinations) end;
def combinations($count): [limit($count; repeat(.))] | combinations;
def walk(f):
  def visit: (arrays |= map(visit)) | (objects |= map_values(visit)) | f; visit;
def INDEX(source; key): reduce source as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($index; source; key): source | [., $index[key]];
def JOIN($index; source; key; merge): JOIN($index; source; key) | merge;
def JOIN($index; key): [JOIN($index; .[]; key)];

# Paths and streams.
def del(f): delpaths([path(f)]);
def paths: path(.[]? | ..);
def paths(test): path(.[]? | .. | select(test));
def leaf_paths: paths(scalars);
def pick(f): . as $whole | reduce path(f) as $path (null; setpath($path; $whole | getpath($path)));
def tostream:
  def events($path):
    [iterables | keys_unsorted[]] as $keys
    | if $keys == [] then [$path, .]
      else ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]] end;
  events([]);
def fromstream(events):
  foreach events as $event ([null, false];
    (if .[1] then [null] end)
    | ($event | length) as $size
    | (if $size == 2 then setpath([0] + $event[0]; $event[1]) end)
    | .[1] = (($event[0] | length) + $size == 2);
    select(.[1]) | .[0]);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# Strings and patterns. A pattern may be given as [pattern, flags].
def format(name): _format(name);
def trimstr($end): ltrimstr($end) | rtrimstr($end);
def _pattern:
  if type == "string" then [.]
  elif type == "array" and length > 0 then .
  else error("\(type) not a string or array") end;
def test($pattern): if $pattern | type == "string" then test($pattern; null)
  else ($pattern | _pattern) as [$text, $flags] | test($text; $flags) end;
def match($pattern): ($pattern | _pattern) as [$text, $flags] | match($text; $flags);
def capture($pattern): match($pattern) | _named_groups;
def capture(pattern; flags): match(pattern; flags) | _named_groups;
def _named_groups: [.captures[] | select(.name) | {(.name): .string}] | add // {};
def scan($pattern): scan($pattern; null);
def scan($pattern; $flags):
  match($pattern; "g" + $flags) | if .captures == [] then .string else .captures | map(.string) end;
def splits($pattern): splits($pattern; null);
def splits($pattern; flags): split($pattern; flags)[];
def sub($pattern; f): sub($pattern; f; "");
def gsub($pattern; f): sub($pattern; f; "g");
def gsub($pattern; f; flags): sub($pattern; f; flags + "g");
def sub($pattern; f; $flags): _substitute($pattern; $flags; [_groups($pattern; $flags) | [f]]);

# Times.
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;

# The process.
def debug(message): (message | debug | empty), .;
def halt_error: halt_error(5);
