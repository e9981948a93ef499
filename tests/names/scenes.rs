// Sleeps in a module, a method, a generic function, a closure and a thread.
extern "C" {
    fn usleep(us: u32) -> i32;
}

mod kitchen {
    pub struct Oven(pub u32);

    impl Oven {
        #[inline(always)]
        pub fn wait(&self) -> i32 {
            unsafe { super::usleep(self.0) + 1 }
        }
    }

    #[inline(never)]
    pub fn twice<F: Fn() -> i32>(step: F) -> i32 {
        step() + step()
    }
}

fn main() {
    let oven = kitchen::Oven(1500);
    let mut sum = oven.wait();
    sum += kitchen::twice(|| oven.wait() * 2);
    sum += std::thread::spawn(move || oven.wait() + 3).join().unwrap();
    std::process::exit((sum < 0) as i32);
}
