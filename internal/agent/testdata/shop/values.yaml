image: shop:1
greeting: hello
password: first-password
debug: false
