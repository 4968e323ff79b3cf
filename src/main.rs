/// It takes memory in large pages. Being handed small ones was a third of a long command's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> color_eyre::Result<std::process::ExitCode> {
    color_eyre::install()?;
    forgeplan::main()
}
