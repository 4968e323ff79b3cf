//! Reads what a decision record says about others, such as `Superseded by ADR-7`.

use super::record::ReferenceKind;
use super::statement::{Mention, MentionForm, Token, tokens};
use crate::model::Relation;
use crate::model::text::{joined, shorten, words};

const SUPERSEDES: ReferenceKind = ReferenceKind::Link(Relation::Supersedes);

/// The verbs that introduce a reference, and the kind of reference that each means. Some need one
/// of the given words after them.
const VERBS: [(&str, &str, ReferenceKind); 6] = [
    ("superseded superceded replaced obsoleted", "", ReferenceKind::SupersededBy),
    ("deprecated", "by in", ReferenceKind::SupersededBy),
    ("supersedes supercedes superseding replaces obsoletes", "", SUPERSEDES),
    ("amends refines extends", "", ReferenceKind::Link(Relation::Refines)),
    ("depends", "on", ReferenceKind::Link(Relation::BasedOn)),
    ("relates related", "to", ReferenceKind::Link(Relation::Informs)),
];

/// The words that may stand between a verb and a record, and say nothing about how much is meant.
const FILLERS: &str = "by on in with see and also the a an adr adrs decision decisions record \
    records earlier previous old older original new newer made taken recorded described favour \
    favor of both all fully entirely completely wholly whole full no number";
const PARTLY: &str = "partially partly mostly largely";
/// How much of a record is searched for references, which bounds the time that a huge one takes.
const MOST_LINES: usize = 500;
const LONGEST_LINE: usize = 4000;

/// A record's reference to another one.
pub struct StatedReference {
    pub kind: ReferenceKind,
    pub target: Mention,
    /// Whether it is a supersession of only a part of the older record, or may be none at all.
    pub is_partial: bool,
    /// Whether it says "superseded" with no "by" or the like, so that it could be read either way.
    pub lacks_direction: bool,
}

/// Reads the references in the lines of one record.
pub struct ReferenceReader<'r> {
    /// The number of the record itself.
    pub number: Option<u32>,
    /// The lines of the record that define links.
    pub definitions: String,
    /// Whether some record has this title, given as by `title_key`.
    pub is_title: &'r dyn Fn(&str) -> bool,
}

/// Returns a title in the form in which titles are compared: its words, in lower case.
pub fn title_key(title: &str) -> String {
    joined(words(&title.to_lowercase()), " ")
}

impl ReferenceReader<'_> {
    /// Returns the references in some lines, in order.
    pub fn read<'l>(&self, lines: impl IntoIterator<Item = &'l str>) -> Vec<StatedReference> {
        let statements = self.statements(lines);
        let mut references: Vec<StatedReference> =
            statements.iter().flat_map(|statement| self.references_in(statement)).collect();
        // In "Accepted, superseded ADR-1" it may be the earlier record that is superseded.
        if statements.iter().flatten().any(|token| token.is_among("accepted approved")) {
            for reference in references.iter_mut().filter(|found| found.lacks_direction) {
                let numbers = reference.target.number.zip(self.number);
                reference.is_partial |= numbers.is_some_and(|(other, own)| other < own);
            }
        }
        references
    }

    /// Splits lines into tokens, and joins each line to the one before if it only continues that.
    fn statements<'l>(&self, lines: impl IntoIterator<Item = &'l str>) -> Vec<Vec<Token>> {
        let mut statements: Vec<Vec<Token>> = Vec::new();
        let mut is_in_list = false;
        for line in lines.into_iter().take(MOST_LINES) {
            let line = shorten(line, LONGEST_LINE);
            let mut next = tokens(&line, &self.definitions, |label| verb_at(label, 0).is_some());
            if matches!(next.first(), Some(Token::Sign('*'))) {
                next.remove(0);
            }
            let first = next.iter().find(|token| !is_filler(token));
            let only_continues = first.is_some_and(|token| token.mention().is_some());
            let starts_with_word = next.first().is_some_and(|token| token.word().is_some());
            match statements.last_mut() {
                _ if next.is_empty() => {}
                Some(last) if only_continues && awaits_target(last) => {
                    last.extend(next);
                    is_in_list = true;
                }
                Some(last) if only_continues && is_in_list && !starts_with_word => {
                    last.push(Token::Sign(','));
                    last.extend(next);
                }
                _ => {
                    statements.push(next);
                    is_in_list = false;
                }
            }
        }
        statements
    }

    /// Returns the references in one statement. Each verb governs the words up to the next.
    fn references_in(&self, statement: &[Token]) -> Vec<StatedReference> {
        let verbs = verbs_in(statement);
        let mut references = Vec::new();
        let mut start = 0;
        for (index, &(at, kind)) in verbs.iter().enumerate() {
            let end = verbs.get(index + 1).map_or(statement.len(), |(next, _)| *next);
            let before = statement[start..at].rsplit(ends_clause).next().unwrap_or_default();
            start = at + 1;
            let is_about_another = index == 0
                && before.iter().filter_map(Token::mention).any(|subject| {
                    subject.form == MentionForm::Name && subject.number != self.number
                });
            let before = before.rsplit(|token| matches!(token, Token::Sign(',' | '('))).next();
            let before = before.unwrap_or_default();
            let is_denied = before.iter().rev().take(4).any(|token| {
                token.is_among("not never")
                    || (kind == ReferenceKind::SupersededBy && token.is_among("be being"))
            });
            if !is_about_another && !is_denied {
                let is_partial = says_partly(before) || has_part_as_subject(before);
                references.extend(self.targets(kind, is_partial, &statement[at + 1..end]));
            }
        }
        references
    }

    /// Returns a reference for each record that is listed in the tokens after a verb.
    fn targets(
        &self,
        kind: ReferenceKind,
        is_partial: bool,
        rest: &[Token],
    ) -> Vec<StatedReference> {
        let Some(first) = first_target(rest) else { return Vec::new() };
        let lead = &rest[..first];
        let is_limited = self.limits(lead) || (kind == SUPERSEDES && self.names_a_part(lead));
        let lacks_direction = kind == ReferenceKind::SupersededBy
            && !lead.iter().any(|token| token.word().is_some() || *token == Token::Sign('→'));
        let mut references = Vec::new();
        let mut rest = &rest[first..];
        while let Some((Token::Mention(target), after)) = rest.split_first() {
            let (remark, others) = after.split_at(next_target(after).unwrap_or(after.len()));
            let is_supersession = kind == SUPERSEDES || kind == ReferenceKind::SupersededBy;
            let is_partial = is_supersession && (is_partial || is_limited || self.limits(remark));
            let target = target.clone();
            references.push(StatedReference { kind, target, is_partial, lacks_direction });
            rest = others;
        }
        references
    }

    /// Whether the words before a superseded record name less than all of it, as "the retry rule
    /// of" does.
    fn names_a_part(&self, lead: &[Token]) -> bool {
        let last = lead.iter().rfind(|token| token.word().is_some());
        let is_whole = last.is_some_and(|token| token.is_among("decision adr record"));
        !lead.iter().all(is_filler) && !is_whole && !self.is_a_title(lead)
    }

    /// Whether a remark beside a record limits a supersession, as "(section 2 only)" does. A title
    /// never does, whatever its words.
    fn limits(&self, remark: &[Token]) -> bool {
        let is_break = |token: &Token| matches!(token, Token::Sign(sign) if !"§#".contains(*sign));
        !self.is_a_title(remark)
            && remark.split(is_break).any(|clause| is_limit(clause) && !self.is_a_title(clause))
    }

    fn is_a_title(&self, tokens: &[Token]) -> bool {
        let texts = tokens.iter().filter_map(|token| {
            token.word().or_else(|| Some(token.mention()?.names.first()?.as_str()))
        });
        let key = title_key(&joined(texts, " "));
        !key.is_empty() && (self.is_title)(&key)
    }
}

/// Returns the kind of reference that a verb at this position introduces, if there is one.
fn verb_at(tokens: &[Token], at: usize) -> Option<ReferenceKind> {
    let token = tokens.get(at)?;
    let (_, needed, kind) = VERBS.iter().find(|(verbs, ..)| token.is_among(verbs))?;
    let next = tokens.get(at + 1);
    let is_complete = needed.is_empty() || next.is_some_and(|next| next.is_among(needed));
    // "Deprecated in" needs "favour of".
    let is_place = token.is_among("deprecated")
        && next.is_some_and(|next| next.is_among("in"))
        && !tokens.get(at + 2).is_some_and(|token| token.is_among("favour favor"));
    (is_complete && !is_place).then_some(*kind)
}

/// Returns the position and the kind of each verb, except those in a remark on another record.
fn verbs_in(statement: &[Token]) -> Vec<(usize, ReferenceKind)> {
    let mut verbs = Vec::new();
    let mut is_in_remark = false;
    for (at, token) in statement.iter().enumerate() {
        match token {
            Token::Sign('(') if at > 0 => is_in_remark |= statement[at - 1].mention().is_some(),
            Token::Sign(')') => is_in_remark = false,
            _ if is_in_remark => {}
            _ => verbs.extend(verb_at(statement, at).map(|kind| (at, kind))),
        }
    }
    verbs
}

fn is_filler(token: &Token) -> bool {
    match token {
        Token::Word(word) => token.is_among(FILLERS) || super::dates::is_date(word),
        Token::Sign(_) => true,
        Token::Mention(_) => false,
    }
}

fn ends_clause(token: &Token) -> bool {
    matches!(token, Token::Sign('.' | ';' | '|' | '·'))
}

/// Whether a statement breaks off before the record that it is about, or in a list of records.
fn awaits_target(statement: &[Token]) -> bool {
    let Some(&(at, _)) = verbs_in(statement).last() else { return false };
    let rest = &statement[at + 1..];
    let is_blank = |token: &Token| matches!(token, Token::Sign('-' | '—' | '–' | '|'));
    match rest.last() {
        Some(last) if last.is_among("and by") || *last == Token::Sign(',') => true,
        Some(last) if is_blank(last) => false,
        _ => rest.iter().all(is_filler),
    }
}

/// Returns the position of the first record after a verb. A plain number counts only straight
/// after the verb or its "by".
fn first_target(rest: &[Token]) -> Option<usize> {
    let mut has_other_words = false;
    for (at, token) in rest.iter().enumerate() {
        match token {
            Token::Mention(mention) if mention.form == MentionForm::Number => {
                let before = rest[..at].iter().rfind(|token| token.word().is_some());
                let is_date = before.is_some_and(|word| word.is_among("on in"))
                    || rest[at..].iter().take(5).any(|token| token.is_among("by"));
                if !has_other_words && !is_date {
                    return Some(at);
                }
            }
            Token::Mention(_) => return Some(at),
            _ if token.is_among("none nothing n/a na tbd") => return None,
            _ if has_other_words && ends_clause(token) => return None,
            _ if token.is_among("by") => has_other_words = false,
            _ => has_other_words |= !is_filler(token),
        }
    }
    None
}

/// Returns the position of the next record in a list, given the tokens after one of its records.
fn next_target(after: &[Token]) -> Option<usize> {
    let mut depth = 0_usize;
    let mut has_title = false;
    let mut is_separated = false;
    for (at, token) in after.iter().enumerate() {
        match token {
            Token::Sign('(') => depth += 1,
            Token::Sign(')') if depth == 0 => return None,
            Token::Sign(')') => depth -= 1,
            _ if depth > 0 => {}
            Token::Sign('.' | '|' | '·') => return None,
            Token::Sign(',' | '&' | ';') => is_separated = true,
            Token::Sign(_) => {}
            Token::Mention(mention) if mention.form == MentionForm::Number => {
                if is_separated && !has_title && mention.number < Some(1900) {
                    return Some(at);
                }
            }
            Token::Mention(_) if is_separated || !has_title => return Some(at),
            _ if token.is_among("and") => is_separated = true,
            _ if token.is_among("by the decision") => {}
            _ => (has_title, is_separated) = (true, false),
        }
    }
    None
}

/// Whether the words before a verb are about a part of the record, as "the IP ranges were" is.
fn has_part_as_subject(before: &[Token]) -> bool {
    const VERBS_OF_BEING: &str = "is are was were has have been now later since";
    let is_sentence = before.iter().any(|token| token.is_among("is are was were been"));
    let is_neutral = |token: &Token| {
        is_filler(token) || token.is_among(VERBS_OF_BEING) || token.mention().is_some()
    };
    let is_about_all = before.iter().any(|token| token.is_among("this it"));
    before.iter().any(|token| token.is_among("parts"))
        || (is_sentence && !is_about_all && !before.iter().all(is_neutral))
}

fn says_partly(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| token.is_among(PARTLY))
        || tokens.windows(2).any(|pair| {
            (pair[0].is_among("in") && pair[1].is_among("part parts"))
                || (pair[0].is_among("part parts") && pair[1].is_among("of"))
        })
}

/// Whether a clause limits a supersession to a part of a record. A word that is common in titles,
/// such as "only" or "rest", counts only where a limit would have it.
fn is_limit(clause: &[Token]) -> bool {
    let [first, ..] = clause else { return false };
    let is_numbered_part = |pair: &[Token]| {
        (pair[0].is_among("section sections part point item") || pair[0] == Token::Sign('§'))
            && (pair[1].mention().is_some()
                || pair[1].is_among("on about")
                || pair[1].word().is_some_and(|word| word.starts_with(char::is_numeric)))
    };
    let leaves_the_rest = |three: &[Token]| {
        three[0].is_among("the")
            && three[1].is_among("rest remainder")
            && three[2].is_among("of stands remains still stays is holds applies")
    };
    says_partly(clause)
        || first.is_among("only regarding concerning apart")
        || (clause.len() == 1 && first.is_among("partial part"))
        || clause.last().is_some_and(|last| last.is_among("only section sections"))
        || clause.iter().any(|token| token.is_among("except excluding"))
        || clause.windows(2).any(|pair| pair[0].is_among("but") && pair[1].is_among("only"))
        || clause.windows(2).any(is_numbered_part)
        || clause.windows(3).any(leaves_the_rest)
}
