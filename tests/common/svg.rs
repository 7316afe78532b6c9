//! A frame as an SVG picture. Borders and bars are drawn as shapes, so that no font leaves gaps.

use ratatui::{
    buffer::{Buffer, Cell},
    style::{Color, Modifier},
};

const WIDTH: usize = 9;
const HEIGHT: usize = 20;
const MARGIN: usize = 12;

pub fn render(frame: &Buffer) -> String {
    let columns = usize::from(frame.area.width);
    let (width, height) =
        (columns * WIDTH + 2 * MARGIN, usize::from(frame.area.height) * HEIGHT + 2 * MARGIN);
    let backdrop = frame.content[columns].bg;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"'DejaVu Sans Mono', Menlo, Consolas, monospace\" font-size=\"14.95\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"{}\"/>\n",
        hex(backdrop)
    );
    for (row, cells) in frame.content.chunks(columns).enumerate() {
        let y = MARGIN + row * HEIGHT;
        for (x, run) in runs(cells, |a, b| a.bg == b.bg).filter(|(_, run)| run[0].bg != backdrop) {
            svg += &format!(
                "<rect x=\"{x}\" y=\"{y}\" width=\"{}\" height=\"{HEIGHT}\" fill=\"{}\"/>",
                run.len() * WIDTH,
                hex(run[0].bg)
            );
        }
        let is_word = |cell: &Cell| cell.symbol().is_ascii() && cell.symbol() != " ";
        let joins = |a: &Cell, b: &Cell| {
            (a.fg, a.modifier) == (b.fg, b.modifier)
                && (is_word(a) && is_word(b) || a.symbol() == "─" && b.symbol() == "─")
        };
        svg.extend(
            runs(cells, joins)
                .filter(|(_, run)| run[0].symbol() != " ")
                .map(|(x, run)| ink(x, y, run)),
        );
        svg.push('\n');
    }
    svg + "</svg>\n"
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
