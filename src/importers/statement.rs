//! Splits a line of a decision record into words, signs and mentions of other records.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::file_names::{NamePrefix, page_name, split_prefix};
use crate::plan::outline::MARKDOWN;

/// One piece of a statement such as `Supersedes [3. Queues](0003-queues.md) in part`.
#[derive(Clone, PartialEq)]
pub enum Token {
    /// A word in lower case. A hyphen does not end it, so `read-only` is not `only`.
    Word(String),
    Sign(char),
    Mention(Mention),
}

/// Something that may name another record: a link, a file's name, an ID or a number.
#[derive(Clone, PartialEq)]
pub struct Mention {
    /// The names that the record may have, the surest first.
    pub names: Vec<String>,
    pub number: Option<u32>,
    pub form: MentionForm,
}

/// How a record is mentioned, which says how sure it is that a record is meant.
#[derive(Clone, Copy, PartialEq)]
pub enum MentionForm {
    /// An ID, a file's name, or a link to a file.
    Name,
    Url,
    /// A plain number, which may as well be a year or a version.
    Number,
}

impl Token {
    pub fn word(&self) -> Option<&str> {
        match self {
            Self::Word(word) => Some(word),
            _ => None,
        }
    }

    pub fn mention(&self) -> Option<&Mention> {
        match self {
            Self::Mention(mention) => Some(mention),
            _ => None,
        }
    }

    /// Whether it is one of the words in `list`, which has spaces between them.
    pub fn is_among(&self, list: &str) -> bool {
        self.word().is_some_and(|word| list.split(' ').any(|known| known == word))
    }
}

/// Returns the tokens of a line of Markdown, without what is struck out. `definitions` are the
/// record's link definitions. A link's text is taken for a title and dropped, unless
/// `is_statement` says that its tokens are a statement themselves.
pub fn tokens(line: &str, definitions: &str, is_statement: fn(&[Token]) -> bool) -> Vec<Token> {
    let definitions = if line.contains('[') { definitions } else { "" };
    // The sign in front keeps the line from being read as a list, a heading or a definition.
    let markdown = format!("· {}\n\n{definitions}", line.trim_start_matches(['-', '+', '>', ' ']));
    let mut tokens = Vec::new();
    let mut text = String::new();
    let mut address = String::new();
    let mut is_struck_out = false;
    for event in Parser::new_ext(&markdown, MARKDOWN) {
        match event {
            Event::Start(Tag::Strikethrough) => is_struck_out = true,
            Event::End(TagEnd::Strikethrough) => is_struck_out = false,
            Event::End(TagEnd::Paragraph) => break,
            _ if is_struck_out => {}
            Event::Text(part) | Event::Code(part) => text.push_str(&part),
            Event::InlineHtml(_) | Event::SoftBreak | Event::HardBreak => text.push(' '),
            Event::Start(Tag::Link { dest_url, .. }) => {
                tokens.extend(split_text(&std::mem::take(&mut text)));
                address = dest_url.to_lowercase();
            }
            Event::End(TagEnd::Link) => {
                let mut label = split_text(&std::mem::take(&mut text));
                let mut number = label.first().and_then(Token::mention).and_then(|id| id.number);
                if tokens.len() == 1 && is_statement(&label) {
                    let end = label.iter().position(|token| token.mention().is_some());
                    number = end.and_then(|at| label[at].mention()?.number);
                    label.truncate(end.unwrap_or(label.len()));
                    tokens.extend(label);
                }
                tokens.push(Token::Mention(linked(&address, number)));
            }
            _ => {}
        }
    }
    tokens.extend(split_text(&text));
    tokens.into_iter().skip(1).collect()
}

/// Returns what a link to `address` mentions. `number` is the one that its text starts with.
fn linked(address: &str, number: Option<u32>) -> Mention {
    let name = page_name(address.split(['#', '?']).next().unwrap_or_default());
    if address.contains("://") {
        // The number at the end of a URL is an issue's or a pull request's.
        let name = if name.contains(char::is_alphabetic) { name } else { address };
        return Mention { names: vec![name.to_owned()], number: None, form: MentionForm::Url };
    }
    let number = split_prefix(name).0.number().or(number);
    let names = std::iter::once(name.to_owned()).chain(number.map(|number| number.to_string()));
    let names = names.filter(|name| !name.is_empty()).collect();
    Mention { names, number, form: MentionForm::Name }
}

/// Splits plain text into tokens.
fn split_text(text: &str) -> Vec<Token> {
    const SIGNS: &str = "()[]{},;|·—–→\"“”#&§";
    let spaced: String = (text.to_lowercase().chars())
        .flat_map(|c| if SIGNS.contains(c) { vec![' ', c, ' '] } else { vec![c] })
        .collect();
    let mut tokens = Vec::new();
    let pieces = spaced.split_whitespace().flat_map(|piece| {
        let is_url = piece.contains("://");
        piece.split_inclusive(move |c| c == ':' && !is_url)
    });
    for piece in pieces {
        let core = piece.trim_matches(|c: char| !c.is_alphanumeric());
        match core {
            "" => {}
            "superseded-by" | "superseded_by" | "superceded-by" | "replaced-by" => {
                tokens.extend(core.split(['-', '_']).map(|word| Token::Word(word.into())))
            }
            _ => match mention_in(core) {
                Some(mut mention) => {
                    let label = tokens.iter().rposition(|token| *token != Token::Sign('#'));
                    if let Some(at) = label.filter(|at| tokens[*at].is_among("adr adrs")) {
                        tokens.truncate(at);
                        mention.form = MentionForm::Name;
                    }
                    tokens.push(Token::Mention(mention));
                }
                None => tokens.push(Token::Word(core.into())),
            },
        }
        tokens.extend(piece.chars().last().filter(|c| !c.is_alphanumeric()).map(Token::Sign));
    }
    tokens
}

/// Reads one word as a mention, if it is a URL, a record's file, an ID or a number.
fn mention_in(word: &str) -> Option<Mention> {
    let name = page_name(word);
    if word.contains("://") || word.ends_with(".md") {
        return Some(linked(word, None));
    }
    let is_all_digits = word.bytes().all(|byte| byte.is_ascii_digit());
    let starts_as_number = word.starts_with(|c| ('1'..='9').contains(&c));
    match split_prefix(name) {
        (NamePrefix::Number(_), _) if starts_as_number => {
            is_all_digits.then(|| Mention { form: MentionForm::Number, ..linked(word, None) })
        }
        (NamePrefix::Number(_), _) if !super::dates::is_date(word) => Some(linked(word, None)),
        (NamePrefix::Date(_), rest) if rest.starts_with(['-', '_']) => Some(linked(word, None)),
        _ => None,
    }
}
