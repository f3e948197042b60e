//! The directives at the top of a program: `module`, `import` and `include`.

use std::path::{Path, PathBuf};

use super::{Meaning, Parsed, Parser};
use crate::filter::Filter;
use crate::json;
use crate::value::Value;

/// A module that imports itself is stopped by counting each import as this much nesting.
const IMPORT_DEPTH: usize = 100;

fn search_directory(metadata: &Filter) -> Option<PathBuf> {
    let Filter::Object(fields) = metadata else { return None };
    fields.iter().find_map(|field| match field {
        (Filter::Constant(key), Filter::Constant(Value::String(path)))
            if key.as_str() == Some("search") =>
        {
            Some(PathBuf::from(&**path))
        }
        _ => None,
    })
}

impl Parser<'_> {
    pub(super) fn header(&mut self) -> Parsed<()> {
        if self.cursor.eat("module") {
            self.pipe_until(";")?;
        }
        while matches!(self.cursor.peek(), "import" | "include") {
            let is_import = self.cursor.take() == "import";
            let Filter::Constant(Value::String(name)) = self.string()? else {
                return Err(self.cursor.mistake("Import path must be constant"));
            };
            let is_data = is_import && self.cursor.expect("as").map(|()| self.cursor.eat("$"))?;
            let alias = if is_import { self.cursor.name()? } else { "" };
            let search =
                if self.cursor.eat(";") { None } else { search_directory(&self.pipe_until(";")?) };
            let (origin, text) = self.load(&name, if is_data { "json" } else { "jq" }, search)?;
            if is_data {
                let data = Value::from(
                    json::parse_all(text.as_bytes())
                        .map_err(|problem| self.cursor.mistake(&problem))?,
                );
                self.declare(&format!("{alias}::{alias}"), Meaning::Data(data.clone()));
                self.declare(alias, Meaning::Data(data));
            } else {
                let prefix = if is_import { format!("{alias}::") } else { String::new() };
                let functions = self.other(&text, &origin).module()?;
                self.scope.extend(
                    functions
                        .into_iter()
                        .map(|(name, meaning)| (format!("{prefix}{name}"), meaning)),
                );
            }
        }
        Ok(())
    }

    /// The path and the text of a module.
    fn load(
        &self,
        name: &str,
        extension: &str,
        search: Option<PathBuf>,
    ) -> Parsed<(String, String)> {
        let here = Path::new(self.cursor.origin).parent().unwrap_or(Path::new(""));
        let base = name.rsplit('/').next().unwrap_or(name);
        let directories = [here.join(search.unwrap_or_default())]
            .into_iter()
            .chain(self.setting.library_path.iter().cloned());
        let mut files = directories.flat_map(|directory| {
            [format!("{name}.{extension}"), format!("{name}/{base}.{extension}")]
                .map(|file| directory.join(file))
        });
        let found = files.find_map(|file| {
            Some((file.display().to_string(), std::fs::read_to_string(file).ok()?))
        });
        found.ok_or_else(|| self.cursor.mistake(&format!("module not found: {name}")))
    }

    /// The functions that a module defines.
    fn module(mut self) -> Parsed<Vec<(String, Meaning)>> {
        self.depth += IMPORT_DEPTH;
        self.descend()?;
        self.header()?;
        let imported = self.scope.len();
        while self.cursor.eat("def") {
            self.definition()?;
        }
        self.cursor.expect_end().map(|()| self.scope.split_off(imported))
    }
}
