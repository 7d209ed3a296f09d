//! Questions that a flag can answer instead.

use std::path::Path;

use clap::ValueEnum;

use super::{
    Context, output,
    prompt::{self, Item},
};
use crate::{
    config::Layer,
    error::{Error, Kind, Result},
};

/// Options of the commands that write a definition.
#[derive(clap::Args)]
pub struct Options {
    /// Skip the optional questions
    #[arg(long)]
    defaults: bool,
    #[command(flatten)]
    pub target: Target,
}

#[derive(clap::Args)]
pub struct Target {
    /// Write to the project's config instead of your own
    #[arg(long)]
    project: bool,
}

impl Target {
    pub fn layer(&self) -> Layer {
        if self.project {
            Layer::Project
        } else {
            Layer::User
        }
    }
}

/// How a question is put.
pub enum Form<'a> {
    /// As text that passes a check.
    Text(&'a dyn Fn(&str) -> Result<()>),
    List(Vec<Item>),
}

pub const ANY_TEXT: Form = Form::Text(&|_| Ok(()));

impl Form<'_> {
    /// A list of those values of a flag that are `offered`.
    pub fn values<T: ValueEnum>(offered: impl Fn(&T) -> bool) -> Self {
        let values = T::value_variants().iter().filter(|value| offered(value));
        let values = values.filter_map(ValueEnum::to_possible_value);
        let item = |value: clap::builder::PossibleValue| {
            Item::new(
                value.get_name(),
                value.get_help().cloned().unwrap_or_default().to_string(),
            )
        };
        Self::List(values.map(item).collect())
    }

    /// Checks what a flag said. A name from a list is checked with the definition that it goes into.
    fn accept(&self, given: String) -> Result<String> {
        if let Self::Text(check) = self {
            check(&given)?;
        }
        Ok(given)
    }

    /// Asks until the answer is valid. If there is a way to `skip`, it may be nothing.
    fn ask(self, question: &str, skip: Option<&str>) -> Result<Option<String>> {
        match self {
            Self::List(items) if items.is_empty() && skip.is_some() => Ok(None),
            Self::List(items) => {
                let skipping = skip.map(|meaning| Item::new("(skip)", meaning));
                let mut items: Vec<_> = skipping.into_iter().chain(items).collect();
                let index = prompt::select(question, &items, 0)?;
                Ok((skip.is_none() || index > 0).then(|| items.swap_remove(index).name))
            }
            Self::Text(check) => loop {
                let aside = skip.map(|meaning| format!(" (Enter for {meaning})"));
                let answer = prompt::line(&format!("{question}{}", aside.unwrap_or_default()))?;
                match check(&answer) {
                    _ if answer.is_empty() && skip.is_some() => return Ok(None),
                    _ if answer.is_empty() => {}
                    Ok(()) => return Ok(Some(answer)),
                    Err(Error { message, hint, .. }) => {
                        output::note(format!("{message}; {}", hint.unwrap_or_default()));
                    }
                }
            },
        }
    }
}

impl Options {
    /// The flag's value, or else the user's answer. Without a terminal, the flag must be given.
    pub fn required(
        given: Option<String>,
        flag: &str,
        question: &str,
        form: Form,
    ) -> Result<String> {
        match given.filter(|given| !given.is_empty()) {
            Some(given) => form.accept(given),
            None if output::can_ask() => Ok(form.ask(question, None)?.unwrap_or_default()),
            None => Err(Kind::Usage
                .error(format!(
                    "{flag} is needed, and there is no terminal to ask on"
                ))
                .hint("give it on the command line; `--help` lists a flag for each question")),
        }
    }

    /// The flag's value, or else the user's answer if they give one. `skip` says what no answer means.
    pub fn optional(
        &self,
        given: Option<String>,
        question: &str,
        skip: &str,
        form: Form,
    ) -> Result<Option<String>> {
        match given {
            Some(given) if given.is_empty() => Ok(None),
            Some(given) => form.accept(given).map(Some),
            None if self.defaults || !output::can_ask() => Ok(None),
            None => form.ask(question, Some(skip)),
        }
    }

    /// Like [`Self::optional`], for a flag that takes several values, parted by commas.
    pub fn several(&self, given: Vec<String>, question: &str, form: Form) -> Result<Vec<String>> {
        if !given.is_empty() {
            return Ok(given);
        }
        let answer = self.optional(None, &format!("{question}, parted by commas"), "none", form)?;
        Ok(answer
            .iter()
            .flat_map(|answer| values(answer))
            .map(Into::into)
            .collect())
    }

    /// Like [`Self::optional`], for a flag with fixed values.
    pub fn value<T: ValueEnum>(
        &self,
        given: Option<T>,
        question: &str,
        skip: &str,
        form: Form,
    ) -> Result<Option<T>> {
        if given.is_some() {
            return Ok(given);
        }
        let answer = self.optional(None, question, skip, form)?;
        Ok(answer.and_then(|name| T::from_str(&name, false).ok()))
    }
}

pub fn values(answer: &str) -> impl Iterator<Item = &str> {
    answer
        .split(',')
        .map(str::trim)
        .filter(|value| !value.is_empty())
}

/// Shows a definition that was written.
pub fn report(context: &Context, name: &str, text: &str, file: &Path) -> Result<()> {
    if context.json {
        let file = file.to_string_lossy();
        return output::print_json(
            &serde_json::json!({ "name": name, "file": file, "text": text }),
        );
    }
    output::print(crate::text::printable_lines(text))?;
    output::note(format!("added to {}", context.host.abbreviate(file)));
    Ok(())
}
