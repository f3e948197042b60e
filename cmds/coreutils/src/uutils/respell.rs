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
            for &(_, at) in line.values.iter().filter(|(id, _)| id == "date") {
                if let Some(text) = line.argv[at].to_str() {
                    line.argv[at] = plain_date(text).into();
                }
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
