// Sleeps in a module's function, through the standard library.
mod shop {
    #[inline(never)]
    pub fn wait() {
        std::thread::sleep(std::time::Duration::from_millis(100)); // mark: wait
        std::hint::black_box(());
    }
}

fn main() {
    shop::wait();
}
