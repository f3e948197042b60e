//! The words that uutils would misread, put in a form that it reads as GNU does.

use std::ffi::OsString;

use agentbox_tool::time::plain_date;
use uucore::entries::{Locate, Passwd};

use super::getopt::Line;

pub fn respell(tool: &str, line: &mut Line) {
    match tool {
        "chown" => {
            // `USER:` stands for the user's own group.
            let owner = line.operands.first().and_then(|owner| owner.to_str()?.strip_suffix(':'));
            if let Some(user) = owner.and_then(|name| Passwd::locate(name).ok())
                && !line.options.iter().any(|id| id == "reference")
                && let Some(word) =
                    line.argv.iter_mut().skip(1).find(|word| **word == line.operands[0])
            {
                word.push(user.gid.to_string());
            }
        }
        "date" => {
            let mut is_date = false;
            for word in &mut line.argv {
                let text = word.to_str().unwrap_or_default().to_owned();
                let is_option = text.starts_with("--d")
                    || (!text.starts_with("--") && text.starts_with('-') && text.contains('d'));
                if is_date || is_option {
                    *word = plain_date(&text).into();
                }
                is_date = is_option && !is_date && (text.ends_with('d') || text == "--date");
            }
        }
        // clap would take the next word for the width.
        "od" => line
            .argv
            .iter_mut()
            .filter(|word| *word == "-w")
            .for_each(|word| *word = OsString::from("-w32")),
        _ => {}
    }
}
