//! PNG, by rendering the SVG with the machine's fonts.

use resvg::{tiny_skia, usvg};

const MOST_PIXELS: f32 = 100e6;

pub fn render(svg: &str) -> Result<Vec<u8>, String> {
    let mut fonts = usvg::fontdb::Database::new();
    fonts.load_system_fonts();
    let fixed_width = fonts.faces().find(|face| face.monospaced).and_then(|face| face.families.first());
    fonts.set_monospace_family(
        fixed_width
            .ok_or("a PNG needs a fixed-width font, such as DejaVu Sans Mono, and this machine has none")?
            .0
            .clone(),
    );
    let resolvers =
        usvg::Resolvers { font: &usvg::FontdbResolver::new(move || fonts), ..usvg::Resolvers::default() };
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers)
        .map_err(|error| error.to_string())?;
    let (width, height) = (tree.size().width(), tree.size().height());
    let scale = [2.0, 1.0].into_iter().find(|scale| width * height * scale * scale <= MOST_PIXELS);
    let mut image = scale
        .and_then(|scale| tiny_skia::Pixmap::new((width * scale) as u32, (height * scale) as u32))
        .ok_or("the picture is larger than the limit of 100 million pixels; use .svg")?;
    let scale = image.width() as f32 / width;
    resvg::render(&tree, tiny_skia::Transform::from_scale(scale, scale), &mut image.as_mut());
    image.encode_png().map_err(|error| error.to_string())
}
