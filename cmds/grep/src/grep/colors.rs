//! The colours of grep's output, as `GREP_COLORS` sets them.

use agentbox_tool::Call;

/// The escape sequences around a piece of output. Both are empty where it has no colour.
#[derive(Clone, Default)]
pub struct Color {
    pub start: String,
    pub end: &'static str,
}

#[derive(Default)]
pub struct Colors {
    pub selected_match: Color,
    pub context_match: Color,
    pub selected_line: Color,
    pub context_line: Color,
    pub name: Color,
    pub number: Color,
    pub offset: Color,
    pub separator: Color,
}

fn is_code(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b';')
}

impl Colors {
    pub fn from_environment(call: &mut Call, is_inverted: bool) -> Self {
        let old = std::env::var("GREP_COLOR").ok().filter(|code| !code.is_empty() && is_code(code));
        let variable = std::env::var("GREP_COLORS").unwrap_or_default();
        let settings: Vec<_> = (variable.split(':'))
            .map(|setting| setting.split_once('=').unwrap_or((setting, "")))
            .take_while(|(_, code)| is_code(code))
            .collect();
        let code =
            |keys: &[&str]| settings.iter().rfind(|(key, _)| keys.contains(key)).map(|s| s.1);
        if let Some(old) = &old
            && (code(&["mt", "ms"]).is_none() || code(&["mt", "mc"]).is_none())
        {
            call.warn(format!(
                "warning: GREP_COLOR='{old}' is deprecated; use GREP_COLORS='mt={old}'"
            ));
        }
        let (erase, end) =
            if code(&["ne"]).is_some() { ("", "\x1b[m") } else { ("\x1b[K", "\x1b[m\x1b[K") };
        let color = |keys: &[&str], usual| match code(keys).unwrap_or(usual) {
            "" => Color::default(),
            code => Color { start: format!("\x1b[{code}m{erase}"), end },
        };
        let matched = old.as_deref().unwrap_or("01;31");
        let (selected, context) =
            if is_inverted && code(&["rv"]).is_some() { ("cx", "sl") } else { ("sl", "cx") };
        Self {
            selected_match: color(&["mt", "ms"], matched),
            context_match: color(&["mt", "mc"], matched),
            selected_line: color(&[selected], ""),
            context_line: color(&[context], ""),
            name: color(&["fn"], "35"),
            number: color(&["ln"], "32"),
            offset: color(&["bn"], "32"),
            separator: color(&["se"], "36"),
        }
    }
}
