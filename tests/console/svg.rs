//! Frames as SVG pictures. Borders and bars are drawn as shapes, so that no font leaves gaps.

use ratatui::{
    buffer::{Buffer, Cell},
    style::{Color, Modifier},
};

const WIDTH: usize = 9;
const HEIGHT: usize = 20;
const MARGIN: usize = 12;

pub fn still(frame: &Buffer) -> String {
    let lines: String = lines(frame).map(|line| line + "\n").collect();
    picture(frame, &lines)
}

/// Each frame comes with the tenths of a second for which it stays. A viewer that does not
/// animate shows the one at `poster`.
pub fn animation(frames: &[(Buffer, u32)], poster: usize) -> String {
    let total: u32 = frames.iter().map(|(_, tenths)| tenths).sum();
    let (mut known, mut body, mut start) = (Vec::new(), String::new(), 0);
    for (index, (frame, tenths)) in frames.iter().enumerate() {
        let [from, to] = [start, start + tenths].map(|at| f64::from(at) / f64::from(total));
        body += &format!(
            "<g opacity=\"{}\"><animate attributeName=\"opacity\" values=\"0;1;0\" keyTimes=\"0;{from:.4};{to:.4}\" \
             calcMode=\"discrete\" dur=\"{}ms\" repeatCount=\"indefinite\"/>",
            u8::from(index == poster),
            100 * total
        );
        // Most lines are the same from one frame to the next, and are kept once.
        for line in lines(frame) {
            let number = known.iter().position(|old| *old == line).unwrap_or(known.len());
            known.extend((number == known.len()).then_some(line));
            body += &format!("<use href=\"#l{number}\"/>");
        }
        body += "</g>\n";
        start += tenths;
    }
    let known: String = known
        .iter()
        .enumerate()
        .map(|(number, line)| format!("<g id=\"l{number}\">{line}</g>\n"))
        .collect();
    picture(&frames[0].0, &format!("<defs>\n{known}</defs>\n{body}"))
}

fn picture(frame: &Buffer, body: &str) -> String {
    let width = usize::from(frame.area.width) * WIDTH + 2 * MARGIN;
    let height = usize::from(frame.area.height) * HEIGHT + 2 * MARGIN;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"'DejaVu Sans Mono', Menlo, Consolas, monospace\" font-size=\"14.95\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"{}\"/>\n{body}</svg>\n",
        hex(backdrop(frame))
    )
}

fn backdrop(frame: &Buffer) -> Color {
    frame[(0, 1)].bg
}

fn lines(frame: &Buffer) -> impl Iterator<Item = String> {
    let is_word = |cell: &Cell| cell.symbol().is_ascii() && cell.symbol() != " ";
    let joins = move |a: &Cell, b: &Cell| {
        (a.fg, a.modifier) == (b.fg, b.modifier)
            && (is_word(a) && is_word(b) || a.symbol() == "─" && b.symbol() == "─")
    };
    frame.content.chunks(frame.area.width.into()).enumerate().map(move |(row, cells)| {
        let y = MARGIN + row * HEIGHT;
        let grounds = runs(cells, |a, b| a.bg == b.bg).filter(|(_, run)| run[0].bg != backdrop(frame));
        let ground = |(x, run): (usize, &[Cell])| {
            let (width, colour) = (run.len() * WIDTH, hex(run[0].bg));
            format!("<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{HEIGHT}\" fill=\"{colour}\"/>")
        };
        let inks = runs(cells, joins).filter(|(_, run)| run[0].symbol() != " ");
        grounds.map(ground).chain(inks.map(|(x, run)| ink(x, y, run))).collect()
    })
}

fn runs(
    cells: &[Cell],
    joins: impl FnMut(&Cell, &Cell) -> bool,
) -> impl Iterator<Item = (usize, &[Cell])> {
    cells
        .chunk_by(joins)
        .scan(MARGIN, |x, run| Some((std::mem::replace(x, *x + run.len() * WIDTH), run)))
}

fn ink(x: usize, y: usize, run: &[Cell]) -> String {
    let (cell, colour, length) = (&run[0], hex(run[0].fg), run.len() * WIDTH);
    let path = match cell.symbol() {
        "─" => format!("m0 10.5h{length}"),
        "│" => "m4.5 0v20".into(),
        "╭" => "m9 10.5q-4.5 0 -4.5 4.5v5".into(),
        "╮" => "m0 10.5q4.5 0 4.5 4.5v5".into(),
        "╰" => "m4.5 0v6q0 4.5 4.5 4.5".into(),
        "╯" => "m4.5 0v6q0 4.5 -4.5 4.5".into(),
        "└" => "m4.5 0v10.5h4.5".into(),
        "├" => "m4.5 0v20m0 -9.5h4.5".into(),
        symbol => {
            if let Some(level) = "▁▂▃▄▅▆▇█".chars().position(|bar| symbol.starts_with(bar))
            {
                return format!(
                    "<rect x=\"{x}\" y=\"{}\" width=\"8\" height=\"{}\" fill=\"{colour}\"/>",
                    y + 16 - 2 * level,
                    2 * level + 2
                );
            }
            let text: String = run.iter().map(Cell::symbol).collect();
            let style =
                |modifier, attribute| if cell.modifier.contains(modifier) { attribute } else { "" };
            let (bold, underlined) = (
                style(Modifier::BOLD, " font-weight=\"bold\""),
                style(Modifier::UNDERLINED, " text-decoration=\"underline\""),
            );
            return format!(
                "<text x=\"{x}\" y=\"{}\" fill=\"{colour}\"{bold}{underlined}>{}</text>",
                y + 15,
                quick_xml::escape::partial_escape(text)
            );
        }
    };
    format!("<path d=\"M{x} {y}{path}\" stroke=\"{colour}\" fill=\"none\"/>")
}

fn hex(colour: Color) -> String {
    let Color::Rgb(red, green, blue) = colour else {
        panic!("a screenshot needs a theme of exact colours, not {colour}")
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}
