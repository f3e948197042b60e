//! The records of `rg --json`, and the totals that they and `--stats` show.

use std::ops::Range;
use std::time::Duration;

use crate::search::Line;

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub elapsed: Duration,
    pub searches: u64,
    pub searches_with_match: u64,
    pub bytes_searched: u64,
    pub bytes_printed: u64,
    pub matched_lines: u64,
    pub matches: u64,
}

impl Stats {
    pub fn add(&mut self, other: &Self) {
        self.elapsed += other.elapsed;
        self.searches += other.searches;
        self.searches_with_match += other.searches_with_match;
        self.bytes_searched += other.bytes_searched;
        self.bytes_printed += other.bytes_printed;
        self.matched_lines += other.matched_lines;
        self.matches += other.matches;
    }

    pub fn text(&self, total: Duration) -> String {
        format!(
            "\n{} matches\n{} matched lines\n{} files contained matches\n{} files searched\n\
             {} bytes printed\n{} bytes searched\n{:.6} seconds spent searching\n{:.6} seconds\n",
            self.matches,
            self.matched_lines,
            self.searches_with_match,
            self.searches,
            self.bytes_printed,
            self.bytes_searched,
            self.elapsed.as_secs_f64(),
            total.as_secs_f64(),
        )
    }

    fn json(&self) -> serde_json::Value {
        serde_json::json!({
            "elapsed": duration(self.elapsed),
            "searches": self.searches,
            "searches_with_match": self.searches_with_match,
            "bytes_searched": self.bytes_searched,
            "bytes_printed": self.bytes_printed,
            "matched_lines": self.matched_lines,
            "matches": self.matches,
        })
    }
}

fn duration(time: Duration) -> serde_json::Value {
    let human = format!("{:.6}s", time.as_secs_f64());
    serde_json::json!({ "secs": time.as_secs(), "nanos": time.subsec_nanos(), "human": human })
}

/// Text as a string, or as Base64 where it is not UTF-8.
fn data(bytes: &[u8]) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    if let Ok(text) = str::from_utf8(bytes) {
        return format!(r#"{{"text":{}}}"#, serde_json::Value::from(text));
    }
    let mut encoded = String::new();
    for group in bytes.chunks(3) {
        let bits = (0..3).fold(0, |bits, at| bits << 8 | usize::from(*group.get(at).unwrap_or(&0)));
        let digit = |at: usize| char::from(DIGITS[bits >> (18 - 6 * at) & 63]);
        encoded.extend((0..4).map(|at| if at <= group.len() { digit(at) } else { '=' }));
    }
    format!(r#"{{"bytes":"{encoded}"}}"#)
}

fn record(kind: &str, path: &[u8], fields: &str) -> String {
    format!("{{\"type\":\"{kind}\",\"data\":{{\"path\":{}{fields}}}}}\n", data(path))
}

pub fn begin(path: &[u8]) -> String {
    record("begin", path, "")
}

pub fn line(path: &[u8], line: &Line, is_numbered: bool, matches: &[Range<usize>]) -> String {
    let text = &line.buffer[line.range.clone()];
    let submatch = |Range { start, end }: Range<usize>| {
        format!(r#"{{"match":{},"start":{start},"end":{end}}}"#, data(&text[start..end]))
    };
    let fields = format!(
        r#","lines":{},"line_number":{},"absolute_offset":{},"submatches":[{}]"#,
        data(text),
        serde_json::Value::from(is_numbered.then_some(line.number)),
        line.offset,
        matches.iter().cloned().map(submatch).collect::<Vec<_>>().join(","),
    );
    record(if line.is_selected { "match" } else { "context" }, path, &fields)
}

pub fn end(path: &[u8], first_nul: Option<u64>, stats: &Stats) -> String {
    let offset = serde_json::Value::from(first_nul);
    record("end", path, &format!(r#","binary_offset":{offset},"stats":{}"#, stats.json()))
}

pub fn summary(stats: &Stats, total: Duration) -> String {
    let data = serde_json::json!({ "elapsed_total": duration(total), "stats": stats.json() });
    let mut summary = serde_json::json!({ "data": data, "type": "summary" });
    summary.sort_all_objects();
    format!("{summary}\n")
}
