"""The method of Karia and Srivastava (IJCAI 2022), as published."""
