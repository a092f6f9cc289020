//! A citation graph in the layout of the LINQS download of Cora.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::common::read_text;

/// Papers are numbered in the order of their lines, and classes in the order they first occur.
#[derive(Debug, Default, PartialEq)]
pub struct Dataset {
    /// A row for each paper.
    pub features: Vec<f32>,
    pub labels: Vec<i32>,
    pub classes: Vec<String>,
    pub links: Vec<[i32; 2]>,
}

pub struct Split {
    pub train: Vec<i32>,
    pub validation: Vec<i32>,
    pub test: Vec<i32>,
}

impl Dataset {
    pub fn read(folder: &Path) -> Result<Self> {
        let read = |name| read_text(&folder.join(name));
        Self::parse(&read("cora.content")?, &read("cora.cites")?)
    }

    pub fn parse(content: &str, cites: &str) -> Result<Self> {
        let (mut data, mut numbers) = (Self::default(), HashMap::new());
        for_each_line("cora.content", content, |line, fields| {
            let [id, features @ .., class] = fields else { bail!("expected an id and a class") };
            // Or the last feature would pass for the class.
            ensure!(!line.ends_with('\t') || class.parse::<f32>().is_err(), "the class is empty");
            ensure!(!features.is_empty(), "expected features between the id and the class");
            let (found, width) = (features.len(), data.width().unwrap_or(features.len()));
            ensure!(found == width, "it has {found} features, and the first paper has {width}");
            for feature in features {
                let value = feature.parse().ok().filter(|value: &f32| value.is_finite());
                data.features.push(value.with_context(|| format!("{feature:?} is not a number"))?);
            }
            let number = data.labels.len() as i32;
            ensure!(numbers.insert(*id, number).is_none(), "paper {id:?} is listed twice");
            let label = data.classes.iter().position(|known| known == class).unwrap_or_else(|| {
                data.classes.push(class.to_string());
                data.classes.len() - 1
            });
            data.labels.push(label as i32);
            Ok(())
        })?;
        for_each_line("cora.cites", cites, |_, fields| {
            let [a, b] = fields else { bail!("expected two paper ids") };
            let number = |id| {
                numbers.get(id).with_context(|| format!("paper {id:?} is not in cora.content"))
            };
            data.links.push([*number(a)?, *number(b)?]);
            Ok(())
        })?;
        Ok(data)
    }

    /// The features of a paper, once there is one.
    pub fn width(&self) -> Option<usize> {
        self.features.len().checked_div(self.labels.len())
    }

    /// The first `per_class` papers of each class train. Of the others, up to 500 from the front
    /// validate and up to 1,000 from the back test, as in the Planetoid split.
    pub fn split(&self, per_class: usize) -> Result<Split> {
        let mut seen = vec![0; self.classes.len()];
        let (train, rest): (Vec<_>, Vec<_>) = (0..self.labels.len() as i32).partition(|&paper| {
            let seen = &mut seen[self.labels[paper as usize] as usize];
            *seen += 1;
            *seen <= per_class
        });
        if let Some((class, count)) = self.classes.iter().zip(seen).find(|&(_, n)| n < per_class) {
            bail!("class {class:?} has {count} papers, fewer than --labels {per_class}");
        }
        ensure!(rest.len() >= 3, "--labels {per_class} leaves too few papers to test on");
        let (validation, rest) = rest.split_at((rest.len() / 3).min(500));
        let test = rest[rest.len().saturating_sub(1000)..].to_vec();
        Ok(Split { train, validation: validation.to_vec(), test })
    }
}

/// Calls `parse` on each line that is not blank, and its fields. There must be one.
fn for_each_line<'a>(
    name: &str,
    text: &'a str,
    mut parse: impl FnMut(&str, &[&'a str]) -> Result<()>,
) -> Result<()> {
    ensure!(!text.trim().is_empty(), "{name} is empty");
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let fields: Vec<_> = line.split_whitespace().collect();
        parse(line, &fields).with_context(|| format!("cannot read line {number} of {name}"))?;
    }
    Ok(())
}
