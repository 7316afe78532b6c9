//! ClickHouse's config format: one tree of elements, spelt in XML or in YAML.

use std::collections::BTreeMap;

use quick_xml::{
    Reader, XmlVersion,
    escape::unescape,
    events::{BytesStart, Event as XmlEvent},
};
use serde_saphyr::granit_parser::{Event as YamlEvent, Parser, ScalarStyle};

/// Real configs nest five deep. The limits keep a damaged one from using up stack or memory.
const DEPTH_LIMIT: usize = 32;
const ALIASED_BYTES_LIMIT: usize = 4 << 20;

/// Looks up an environment variable.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// An attribute is a child whose name starts with `@`, which is how YAML spells it.
#[derive(Clone, Default)]
pub struct Element {
    name: String,
    text: String,
    children: Vec<Element>,
}

impl Element {
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// A child's text, or the variable that its `from_env` names, if that is set.
    pub fn value(&self, name: &str, variables: Variables) -> Option<String> {
        let child = self.all(name).next()?;
        let substitute = child.text_of("@from_env").and_then(variables);
        Some(substitute.unwrap_or_else(|| child.text.clone()))
    }

    /// Applies a file from `config.d`. Connections are paired by their names.
    pub fn merge(&mut self, patch: Self) {
        self.text = patch.text;
        self.children.retain(|child| !child.name.starts_with('@'));
        for child in patch.children {
            let twin = self.children.iter().position(|own| {
                own.name == child.name && own.text_of("name") == child.text_of("name")
            });
            match twin {
                Some(index) if child.text_of("@remove").is_some() => {
                    self.children.remove(index);
                }
                Some(index) if child.text_of("@replace").is_some() => self.children[index] = child,
                Some(index) => self.children[index].merge(child),
                None if child.text_of("@remove").is_some() => {}
                None => self.children.push(child),
            }
        }
    }

    fn text_of<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).next().map(|child| child.text.as_str())
    }

    fn bytes(&self) -> usize {
        let below: usize = self.children.iter().map(Self::bytes).sum();
        size_of::<Self>() + self.name.len() + self.text.len() + below
    }
}

/// `None` when the text is not valid. The parser's message would quote it, password and all.
pub fn from_xml(text: &str) -> Option<Element> {
    let mut reader = Reader::from_str(text);
    loop {
        match reader.read_event().ok()? {
            XmlEvent::Start(tag) => return xml_element(&mut reader, &tag, 0),
            XmlEvent::Empty(tag) => return xml_tag(&tag),
            XmlEvent::Eof => return None,
            _ => {}
        }
    }
}

fn xml_element(reader: &mut Reader<&[u8]>, tag: &BytesStart, depth: usize) -> Option<Element> {
    if depth > DEPTH_LIMIT {
        return None;
    }
    let mut element = xml_tag(tag)?;
    loop {
        match reader.read_event().ok()? {
            XmlEvent::Start(tag) => element.children.push(xml_element(reader, &tag, depth + 1)?),
            XmlEvent::Empty(tag) => element.children.push(xml_tag(&tag)?),
            XmlEvent::Text(text) => element.text.push_str(&text.xml10_content()),
            XmlEvent::CData(text) => element.text.push_str(&text.xml10_content()),
            XmlEvent::GeneralRef(name) => {
                element.text.push_str(&unescape(&format!("&{};", name.xml10_content())).ok()?);
            }
            XmlEvent::End(_) => return Some(element),
            XmlEvent::Eof => return None,
            _ => {}
        }
    }
}

fn xml_tag(tag: &BytesStart) -> Option<Element> {
    let mut element = Element { name: tag.name().0.into(), ..Element::default() };
    for attribute in tag.attributes() {
        let attribute = attribute.ok()?;
        element.children.push(Element {
            name: format!("@{}", attribute.key.0),
            text: attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into(),
            children: Vec::new(),
        });
    }
    Some(element)
}

/// Read as events, because a typed reading would turn the password `0123` into a number.
pub fn from_yaml(text: &str) -> Option<Element> {
    let mut events = Vec::new();
    for parsed in Parser::new_from_str(text) {
        let (event, _) = parsed.ok()?;
        if event.is_node()
            || matches!(event, YamlEvent::MappingEnd { .. } | YamlEvent::SequenceEnd { .. })
        {
            events.push(event);
        }
    }
    let mut reader =
        YamlReader { events: events.into_iter(), anchors: BTreeMap::new(), aliased_bytes: 0 };
    let Some(first) = reader.events.next() else { return Some(Element::default()) };
    let [root] = <[Element; 1]>::try_from(reader.node(first, 0)?).ok()?;
    let wrapped = root.all("clickhouse").next().cloned();
    root.text.is_empty().then(|| wrapped.unwrap_or(root))
}

struct YamlReader<'a> {
    events: std::vec::IntoIter<YamlEvent<'a>>,
    anchors: BTreeMap<usize, Vec<Element>>,
    aliased_bytes: usize,
}

impl<'a> YamlReader<'a> {
    /// The elements, still without a name, that a node stands for: a list gives one for each item.
    fn node(&mut self, start: YamlEvent<'a>, depth: usize) -> Option<Vec<Element>> {
        if depth > DEPTH_LIMIT {
            return None;
        }
        let (anchor, elements) = match start {
            YamlEvent::Scalar { value, style, anchor_id, .. } => {
                let is_null =
                    matches!(style, ScalarStyle::Plain { .. }) && matches!(&*value, "~" | "null");
                let text = if is_null { String::new() } else { value.into() };
                (anchor_id, vec![Element { text, ..Element::default() }])
            }
            YamlEvent::SequenceStart { anchor_id, .. } => (anchor_id, self.sequence(depth)?),
            YamlEvent::MappingStart { anchor_id, .. } => (anchor_id, vec![self.mapping(depth)?]),
            YamlEvent::Alias { anchor_id, .. } => {
                let elements = self.anchors.get(&anchor_id)?;
                self.aliased_bytes += elements.iter().map(Element::bytes).sum::<usize>();
                return (self.aliased_bytes <= ALIASED_BYTES_LIMIT).then(|| elements.clone());
            }
            _ => return None,
        };
        if anchor != 0 {
            self.anchors.insert(anchor, elements.clone());
        }
        Some(elements)
    }

    fn sequence(&mut self, depth: usize) -> Option<Vec<Element>> {
        let mut items = Vec::new();
        loop {
            match self.events.next()? {
                YamlEvent::SequenceEnd { .. } => return Some(items),
                start => items.extend(self.node(start, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Option<Element> {
        let (mut element, mut inherited) = (Element::default(), Vec::new());
        loop {
            let key = match self.events.next()? {
                YamlEvent::MappingEnd { .. } => break,
                YamlEvent::Scalar { value, .. } => value,
                _ => return None,
            };
            let start = self.events.next()?;
            for value in self.node(start, depth + 1)? {
                match &*key {
                    "#text" => element.text = value.text,
                    "<<" => inherited.extend(value.children),
                    name => element.children.push(Element { name: name.into(), ..value }),
                }
            }
        }
        // The first of a name counts, so the mapping's own keys win.
        element.children.extend(inherited);
        Some(element)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn password(root: Option<Element>) -> String {
        let variables = |name: &str| (name == "SET").then(|| "from the variable".to_string());
        root.unwrap().value("password", &variables).unwrap()
    }

    #[test]
    fn from_env_in_every_spelling() {
        for root in [
            from_xml(r#"<config><password from_env="SET"/></config>"#),
            from_xml(r#"<config><password from_env="SET" replace="1">spare</password></config>"#),
            from_yaml("password:\n  '@from_env': SET\n"),
            from_yaml("password:\n- '@from_env': SET\n"),
            from_yaml("clickhouse:\n  password: {'@from_env': SET, '#text': spare}\n"),
        ] {
            assert_eq!(password(root), "from the variable");
        }
    }

    #[test]
    fn text_stays_as_it_was_written() {
        for (root, expected) in [
            (from_xml(r#"<c><password from_env="UNSET">spare</password></c>"#), "spare"),
            (from_xml("<c><password>a &amp; &#233;<![CDATA[<]]></password></c>"), "a & é<"),
            (from_yaml("password: SET"), "SET"),
            (from_yaml("password: 0123 # a note"), "0123"),
            (from_yaml("password: 'null'"), "null"),
            (from_yaml("password:\nuser: u"), ""),
            (from_yaml("shared: &login {password: p}\n<<: *login"), "p"),
        ] {
            assert_eq!(password(root), expected);
        }
    }

    #[test]
    fn a_patch_overrides_and_removes() {
        let mut root = from_xml(r#"<c><user>u</user><password from_env="SET"/></c>"#).unwrap();
        root.merge(from_yaml("password: later\nuser: {'@remove': 1}").unwrap());
        assert_eq!(root.text_of("user"), None);
        assert_eq!(password(Some(root)), "later");
    }

    #[test]
    fn damage_is_refused_and_an_empty_file_is_not() {
        assert!(["<a><b></a>", "<a>", &"<a>".repeat(9999)].iter().all(|t| from_xml(t).is_none()));
        let doubling: String =
            (1..60).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        for text in ["a: [", "just words", &format!("k0: &a0 x\n{doubling}")] {
            assert!(from_yaml(text).is_none());
        }
        assert!(["", "# nothing yet\n", "---\n"].iter().all(|text| from_yaml(text).is_some()));
    }
}
