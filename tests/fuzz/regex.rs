//! Regular expressions and shell patterns: a byte of options, a pattern, a NUL and a text to search.

#![no_main]

use agentbox_regex::{Dialect, Regex, RegexOptions, Syntax, glob};

const SYNTAXES: [Syntax; 8] = {
    use Syntax::*;
    [Basic, Extended, Awk, Perl, PerlUnicode, Rust, Fixed, Emacs]
};
const DIALECTS: [Dialect; 3] = [Dialect::Libc, Dialect::Grep, Dialect::Sed];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [choice, rest @ ..] = data else { return };
    let mut parts = rest.splitn(2, |&byte| byte == 0);
    let (pattern, text) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let [ignore_case, bytes, other] = [8, 16, 32].map(|bit| choice & bit != 0);
    let Some(&dialect) = DIALECTS.get(usize::from(choice >> 6)) else {
        let options =
            glob::GlobOptions { ignore_case, bytes, extended: other, ..Default::default() };
        glob::Pattern::new(pattern, options).matches(text);
        return;
    };
    let options = RegexOptions::new(SYNTAXES[usize::from(choice & 7)]).dialect(dialect);
    let options = options.ignore_case(ignore_case).utf8(!bytes).multi_line(other);
    if let Ok(regex) = Regex::new(pattern, options)
        && let (Ok(is_match), Ok(found)) = (regex.is_match(text), regex.find_at(text, 0))
    {
        assert_eq!(is_match, found.is_some());
    }
});
