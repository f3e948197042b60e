//! The colours of rg's output, as `--colors` sets them.

use agentbox_tool::{Error, Result};

pub const RESET: &str = "\x1b[0m";

/// The codes of one kind of text, in the order in which they are printed.
#[derive(Clone, Default)]
pub struct Style {
    bold: bool,
    underline: bool,
    intense: bool,
    foreground: Option<Shade>,
    background: Option<Shade>,
}

#[derive(Clone, Copy)]
enum Shade {
    Named(usize),
    Indexed(u8),
    Rgb([u8; 3]),
}

const NAMES: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

pub struct Colors {
    pub path: Style,
    pub line: Style,
    pub column: Style,
    pub matched: Style,
}

impl Default for Colors {
    fn default() -> Self {
        let named = |index| Style { foreground: Some(Shade::Named(index)), ..Style::default() };
        let matched = Style { bold: true, ..named(1) };
        Self { path: named(5), line: named(2), column: Style::default(), matched }
    }
}

impl Colors {
    pub fn apply(&mut self, spec: &str) -> Result<()> {
        self.try_apply(&spec.to_ascii_lowercase()).ok_or_else(|| {
            Error::new(format!(
                "invalid color spec '{spec}': use (path|line|column|match):(fg|bg|style):VALUE"
            ))
        })
    }

    fn try_apply(&mut self, spec: &str) -> Option<()> {
        let (kind, setting) = spec.split_once(':')?;
        let style = match kind {
            "path" => &mut self.path,
            "line" => &mut self.line,
            "column" => &mut self.column,
            "match" => &mut self.matched,
            _ => return None,
        };
        match setting.split_once(':').unwrap_or((setting, "")) {
            ("none", "") => *style = Style::default(),
            ("fg", shade) => style.foreground = Some(Shade::parse(shade)?),
            ("bg", shade) => style.background = Some(Shade::parse(shade)?),
            ("style", name @ ("bold" | "nobold")) => style.bold = name == "bold",
            ("style", name @ ("intense" | "nointense")) => style.intense = name == "intense",
            ("style", name @ ("underline" | "nounderline")) => {
                style.underline = name == "underline"
            }
            _ => return None,
        }
        Some(())
    }
}

impl Shade {
    fn parse(text: &str) -> Option<Self> {
        let byte = |text: &str| match text.strip_prefix("0x") {
            Some(digits) => u8::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        };
        NAMES.iter().position(|name| *name == text).map(Self::Named).or_else(|| {
            match text.split(',').map(byte).collect::<Option<Vec<_>>>()?[..] {
                [index] => Some(Self::Indexed(index)),
                [red, green, blue] => Some(Self::Rgb([red, green, blue])),
                _ => None,
            }
        })
    }
}

impl Style {
    /// The escape sequences that start it.
    pub fn start(&self) -> String {
        let shade = |layer: u8, shade: Option<Shade>| {
            shade.map(|shade| match shade {
                Shade::Named(index) if self.intense => format!("{layer}8;5;{}", index + 8),
                Shade::Named(index) => format!("{layer}{index}"),
                Shade::Indexed(index) => format!("{layer}8;5;{index}"),
                Shade::Rgb([red, green, blue]) => format!("{layer}8;2;{red};{green};{blue}"),
            })
        };
        let codes = [
            Some("0".into()),
            self.bold.then(|| "1".into()),
            self.underline.then(|| "4".into()),
            shade(3, self.foreground),
            shade(4, self.background),
        ];
        codes.into_iter().flatten().map(|code| format!("\x1b[{code}m")).collect()
    }
}
