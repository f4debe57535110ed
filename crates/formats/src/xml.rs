//! An XML document as a tree whose elements know their lines. Namespaces are dropped.

use std::io::BufRead;

use quick_xml::encoding::DecodingReader;
use quick_xml::escape::{partial_escape, resolve_predefined_entity};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::{Permit, Problem, Result, excerpt, fail};

/// Contest formulas nest a few dozen deep, and pages fewer.
const MAX_DEPTH: usize = 500;

#[derive(Default)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    /// The element's own text, without space around it.
    pub text: String,
    pub line: usize,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn required(&self, attribute: &str) -> Result<&str> {
        self.attribute(attribute).ok_or_else(|| self.problem(format!("<{}> has no `{attribute}`", self.name)))
    }

    pub fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Option<&Element> {
        self.named(name).next()
    }

    /// The child of this name, which may not be repeated.
    pub fn only(&self, name: &str) -> Result<Option<&Element>> {
        match self.named(name).nth(1) {
            Some(second) => fail(second.line, format!("<{name}> is given twice")),
            None => Ok(self.child(name)),
        }
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { line: self.line, message: message.into() }
    }

    pub fn expect_name(&self, name: &str) -> Result<()> {
        if self.name == name {
            Ok(())
        } else {
            fail(self.line, format!("expected <{name}>, found <{}>", self.name))
        }
    }
}

/// Text that is read back as it is, except for characters that XML cannot hold.
pub fn escaped(text: &str, is_attribute: bool) -> String {
    let inner = text.len() - text.trim_start().len()..text.trim_end().len();
    let one = |(at, character): (usize, char)| match character {
        '\t' | '\n' if !is_attribute && inner.contains(&at) => character.into(),
        '\t' | '\n' | '\r' => format!("&#{};", character as u32),
        ..' ' | '\u{fffe}' | '\u{ffff}' => "\u{fffd}".into(),
        _ if !inner.contains(&at) => format!("&#{};", character as u32),
        '"' if is_attribute => "&quot;".into(),
        _ => partial_escape(character.to_string()).into_owned(),
    };
    text.char_indices().map(one).collect()
}

/// The library's own text names only the kind of error.
pub fn malformed(line: usize, error: &quick_xml::Error) -> Problem {
    let cause = std::error::Error::source(error).unwrap_or(error).to_string();
    Problem { line, message: format!("malformed XML: {}", String::from_iter(cause.chars().take(200))) }
}

pub fn parse(bytes: &[u8], may_go_on: Permit) -> Result<Element> {
    let (document, last_line) = walk(bytes, 1, may_go_on, &mut |element| Ok(Some(element)), true)?;
    root(document, last_line)
}

/// Hands over each element of this name as it ends. The input is UTF-8, whatever it declares.
pub fn each(
    input: impl BufRead,
    line: usize,
    name: &str,
    take: &mut dyn FnMut(Element) -> Result<()>,
) -> Result<()> {
    let mut closed = |element: Element| {
        if element.name == name { take(element).map(|()| None) } else { Ok(Some(element)) }
    };
    let (document, _) = walk(input, line, &|| Ok(()), &mut closed, false)?;
    match document.children.iter().flat_map(|root| &root.children).next() {
        Some(other) => Err(other.problem(format!("expected <{name}>, found <{}>", other.name))),
        None => Ok(()),
    }
}

/// Gives the document and its last line. `closed` says what becomes of each element.
fn walk(
    input: impl BufRead,
    mut line: usize,
    may_go_on: Permit,
    closed: &mut dyn FnMut(Element) -> Result<Option<Element>>,
    heeds_declaration: bool,
) -> Result<(Element, usize)> {
    let mut reader = Reader::from_reader(DecodingReader::new(input));
    let mut open = vec![Element::default()];
    // Space that is written as a reference stays, so the text is not trimmed below `kept`.
    let (mut buffer, mut kept) = (Vec::new(), 0);
    let mut events = 0u32;
    loop {
        events = events.wrapping_add(1);
        if events.is_multiple_of(1 << 17) {
            may_go_on().or_else(|message| fail(line, message))?;
        }
        let malformed = |error| malformed(line, &error);
        buffer.clear();
        let depth = open.len();
        let current = &mut open[depth - 1];
        match reader.read_event_into(&mut buffer).map_err(malformed)? {
            Event::Decl(declaration) => match declaration.encoder() {
                // Text that has been read as UTF-8 so far is not UTF-16, whatever it declares.
                Some(encoding)
                    if heeds_declaration
                        && line == 1
                        && reader.get_ref().encoding() == encoding_rs::UTF_8 =>
                {
                    reader.get_mut().set_encoding(encoding.output_encoding());
                }
                _ => {}
            },
            Event::Start(_) if depth > MAX_DEPTH => {
                return fail(line, format!("elements are nested more than {MAX_DEPTH} deep"));
            }
            Event::Start(tag) => {
                open.push(element(&tag, line).map_err(malformed)?);
                kept = 0;
            }
            Event::Empty(tag) => current.children.extend(closed(element(&tag, line).map_err(malformed)?)?),
            Event::End(_) if depth > 1 => {
                let mut ended = std::mem::take(current);
                ended.text.truncate(ended.text.trim_end().len().max(std::mem::take(&mut kept)));
                ended.children.shrink_to_fit();
                open.pop();
                open[depth - 2].children.extend(closed(ended)?);
            }
            Event::Text(text) if current.text.is_empty() => current.text += text.xml10_content().trim_start(),
            Event::Text(text) => current.text += &text.xml10_content(),
            Event::CData(text) => current.text += &text,
            Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(malformed)? {
                Some(character) => {
                    current.text.push(character);
                    kept = current.text.len();
                }
                None => match resolve_predefined_entity(&reference) {
                    Some(text) => current.text += text,
                    None => {
                        return fail(
                            line,
                            format!("the entity `&{};` is not supported", excerpt(&reference)),
                        );
                    }
                },
            },
            Event::Eof if depth > 1 => {
                return fail(
                    line,
                    format!("the file ends inside <{}>, opened at line {}", current.name, current.line),
                );
            }
            Event::Eof => return Ok((std::mem::take(current), line)),
            Event::End(_) | Event::Comment(_) | Event::PI(_) | Event::DocType(_) => {}
        }
        line += buffer.iter().filter(|byte| **byte == b'\n').count();
    }
}

fn element(tag: &BytesStart, line: usize) -> Result<Element, quick_xml::Error> {
    let mut attributes = Vec::new();
    for attribute in tag.attributes() {
        let attribute = attribute?;
        attributes
            .push((attribute.key.0.into(), attribute.normalized_value(XmlVersion::Implicit1_0)?.into()));
    }
    attributes.shrink_to_fit();
    Ok(Element { name: tag.local_name().into_inner().into(), attributes, line, ..Element::default() })
}

fn root(mut document: Element, last_line: usize) -> Result<Element> {
    if let Some(second) = document.children.get(1) {
        return fail(second.line, format!("<{}> follows the end of the document", second.name));
    }
    document
        .children
        .pop()
        .ok_or(Problem { line: last_line, message: "the file holds no XML element".into() })
}
