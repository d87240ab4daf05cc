"""The linear SVM and the RBF SVM, and their stored form."""
