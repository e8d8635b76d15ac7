//! `--agent`, as `run` and `attach` take it.

use anyhow::{Result, bail};

/// Each option's name and value. Those that direct the output are refused, `because` of what the command does.
pub fn parse<'a>(lists: &'a [String], because: &'a str) -> impl Iterator<Item = Result<(&'a str, &'a str)>> {
    let items = lists.iter().flat_map(|list| list.split(',')).filter(|item| !item.is_empty());
    items.map(move |item| match item.split_once('=') {
        Some((name @ ("file" | "net" | "owner"), _)) => {
            bail!("--agent may not have {name}=, because {because}")
        }
        Some(option) => Ok(option),
        None => bail!("--agent takes NAME=VALUE items between commas, such as cpu=samples, not `{item}`"),
    })
}
