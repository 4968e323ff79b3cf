//! Estimates from its description how much planning a piece of work deserves.

use serde::{Deserialize, Serialize};

use super::evidence::rounded;
use crate::model::hint::step;
use crate::model::text::words;
use crate::model::{Depth, Error, Kind, Result};

/// How much planning some work deserves, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Tactical,
    Standard,
    Deep,
    Critical,
}

impl Level {
    /// Returns the kinds of artifact to write at this level, in order.
    pub fn pipeline(self) -> &'static [Kind] {
        use Kind::*;
        match self {
            Self::Tactical => &[],
            Self::Standard => &[Prd, Rfc],
            Self::Deep => &[Prd, Spec, Rfc, Adr],
            Self::Critical => &[Epic, Prd, Spec, Rfc, Adr],
        }
    }

    pub fn depth(self) -> Depth {
        match self {
            Self::Tactical => Depth::Tactical,
            Self::Standard => Depth::Standard,
            Self::Deep | Self::Critical => Depth::Deep,
        }
    }

    /// Describes the work for which this level is right.
    pub fn when_to_choose(self) -> &'static str {
        match self {
            Self::Tactical => "one person can finish it in a day and undo it in a minute",
            Self::Standard => "there is a real choice of design, but it can be revised later",
            Self::Deep => "it is hard to undo, or security, money or outside users are at stake",
            Self::Critical => "it takes several teams or several PRDs",
        }
    }

    /// Returns the two nearest other levels, to offer as alternatives.
    pub fn alternatives(self) -> [Self; 2] {
        match self {
            Self::Tactical => [Self::Standard, Self::Deep],
            Self::Standard => [Self::Tactical, Self::Deep],
            Self::Deep => [Self::Standard, Self::Critical],
            Self::Critical => [Self::Deep, Self::Standard],
        }
    }
}

/// The contents of `route.yaml`.
#[derive(Deserialize)]
struct Rules {
    /// Words that show that a description has more than one task.
    joiners: Vec<String>,
    rules: Vec<Rule>,
}

/// A set of phrases that suggest a level.
#[derive(Deserialize)]
struct Rule {
    id: String,
    level: Level,
    weight: f64,
    reason: String,
    phrases: Vec<String>,
}

/// Something in a description that suggests a level.
#[derive(Debug, Serialize)]
pub struct Trigger {
    pub id: String,
    pub depth: Level,
    /// The words of the description that set it off.
    pub matched: String,
    pub reason: String,
    #[serde(skip)]
    weight: f64,
}

/// The level that a description calls for, with the reasons and a confidence from 0 to 1.
pub struct Recommendation {
    pub level: Level,
    pub triggers: Vec<Trigger>,
    pub confidence: f64,
}

impl Recommendation {
    pub fn is_urgent(&self) -> bool {
        self.triggers.iter().any(|trigger| trigger.id == "keyword:urgent")
    }
}

const LONG_DESCRIPTION_WORDS: usize = 500;

/// Recommends a level for the work that a description names. The deepest level that is triggered
/// wins, except that a tactical trigger wins if the description is of a single task.
pub fn route(description: &str) -> Result<Recommendation> {
    let rules: Rules = serde_yaml::from_str(include_str!("route.yaml")).map_err(Error::internal)?;
    let description = description.to_lowercase();
    let words: Vec<&str> = words(&description).collect();
    if words.is_empty() {
        return Err(Error::invalid("the description has no words")
            .fix(step("route").on("<what you are about to do>")));
    }

    let mut triggers: Vec<Trigger> = (rules.rules.into_iter())
        .filter_map(|Rule { id, level, weight, reason, phrases }| {
            let matched = phrases.iter().find_map(|phrase| find_phrase(phrase, &words))?;
            Some(Trigger { id: format!("keyword:{id}"), depth: level, matched, reason, weight })
        })
        .collect();
    if words.len() > LONG_DESCRIPTION_WORDS {
        let matched = format!("{} words", words.len());
        triggers.push(complexity("length", matched, "it takes this long to describe"));
    }

    let is_one_task = !words.iter().any(|word| rules.joiners.iter().any(|joiner| joiner == word));
    let parts = 1 + description.matches(',').count() + usize::from(!is_one_task);
    if triggers.is_empty() && parts >= 3 {
        let matched = format!("{parts} parts");
        triggers.push(complexity("parts", matched, "it lists several things to build"));
    }
    let level = if is_one_task && triggers.iter().any(|trigger| trigger.depth == Level::Tactical) {
        Level::Tactical
    } else {
        triggers.iter().map(|trigger| trigger.depth).max().unwrap_or(Level::Tactical)
    };
    let confidence = confidence(level, &triggers);
    triggers.sort_by_key(|trigger| (trigger.depth != level, std::cmp::Reverse(trigger.depth)));
    Ok(Recommendation { level, triggers, confidence })
}

/// Returns how certain the choice of `level` is, from 0 to 1. It grows with the number of triggers,
/// and with the share of their weight that is for that level.
fn confidence(level: Level, triggers: &[Trigger]) -> f64 {
    if triggers.is_empty() {
        return 0.8;
    }
    let agreeing = triggers.iter().filter(|trigger| trigger.depth == level);
    let agreeing_weight: f64 = agreeing.map(|trigger| trigger.weight).sum();
    let total_weight: f64 = triggers.iter().map(|trigger| trigger.weight).sum();
    let bonus = (0.05 * triggers.len() as f64).min(0.2);
    rounded(0.5 + 0.3 * agreeing_weight / total_weight + bonus)
}

/// Builds a trigger that comes from the shape of the description, and not from a keyword.
fn complexity(name: &str, matched: String, reason: &str) -> Trigger {
    let id = format!("complexity:{name}");
    Trigger { id, depth: Level::Standard, matched, reason: reason.into(), weight: 0.4 }
}

/// Returns the first run of `words` that matches a phrase, and is not negated. A word of the phrase that ends in `*`
/// matches any ending.
fn find_phrase(phrase: &str, words: &[&str]) -> Option<String> {
    let parts: Vec<&str> = phrase.split(' ').collect();
    let fits = |(word, part): (&&str, &&str)| match part.strip_suffix('*') {
        Some(stem) => word.starts_with(stem),
        None => word == part,
    };
    let mut runs = words.windows(parts.len()).enumerate();
    let found =
        runs.find(|(at, run)| run.iter().zip(&parts).all(fits) && !ends_in_negation(&words[..*at]));
    found.map(|(_, run)| run.join(" "))
}

/// Whether the words negate the one that follows them, as "without" and "must not add any" do.
fn ends_in_negation(words: &[&str]) -> bool {
    // An apostrophe ends a word, so "t" is what is left of "don't".
    const NEGATIONS: [&str; 9] =
        ["no", "not", "non", "never", "without", "t", "avoid", "avoiding", "без"];
    const FILLERS: [&str; 14] = [
        "a", "an", "any", "the", "be", "add", "adding", "make", "making", "touch", "touching",
        "change", "changing", "new",
    ];
    words.iter().rfind(|word| !FILLERS.contains(word)).is_some_and(|word| NEGATIONS.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negated_word_does_not_raise_the_level() {
        for (description, is_deep) in [
            ("A breaking change to the list", true),
            ("Speed up the list without breaking existing users", false),
            ("A non-breaking change to the list", false),
            ("Sort the list; don't make any breaking change", false),
            ("The list is not sorted, so this is a breaking change", true),
        ] {
            assert_eq!(route(description).unwrap().level >= Level::Deep, is_deep, "{description}");
        }
    }
}
